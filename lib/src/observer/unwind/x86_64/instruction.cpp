#include "observer/unwind/x86_64/instruction.hpp"

#include <algorithm>
#include <string_view>

namespace threadvitals::unwind {
namespace {

// What follows each opcode, sixteen to a row:
//   .  nothing          m  ModRM             x  not an opcode      p  it is a prefix
//   b  1 byte           B  ModRM, 1 byte     w  2 bytes            e  3 bytes
//   z  2 or 4 bytes     Z  ModRM, 2 or 4     d  4 bytes            v  2, 4 or 8 bytes
//   o  an address       g  ModRM, and an immediate if the operation is `test`
constexpr std::string_view one_byte_forms =
    "mmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzpxmmmmbzpx"
    "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp"
    "................"
    "xxxmppppzZbB...."
    "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm"
    "..........x....."
    "oooo....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..bx."
    "mmmmxxx.mmmmmmmm"
    "bbbbbbbbddxb...."
    "p.pp..gg......mm";
constexpr std::string_view two_byte_forms =
    "mmmmx.....x.xm.B"
    "mmmmmmmmmmmmmmmm"
    "mmmmxxxxmmmmmmmm"
    "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmmmmmmm"
    "dddddddddddddddd"
    "mmmmmmmmmmmmmmmm"
    "...mBmmm...mBmmm"
    "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm";
static_assert(one_byte_forms.size() == 256 && two_byte_forms.size() == 256);

constexpr std::size_t longest_instruction = 15;

class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> code)
      : code_(code.first(std::min(code.size(), longest_instruction))) {}

  std::optional<Instruction> decode() {
    const char form = read_opcode(read_prefixes());
    if (form == 'x') return std::nullopt;
    if (form == 'm' || form == 'B' || form == 'Z' || form == 'g') read_operands();
    if (result_.opcode >= 0x50 && result_.opcode <= 0x5f) result_.reg = extended(result_.opcode, rex_b);
    result_.immediate = read_signed(immediate_size(form));
    result_.length = static_cast<int>(position_);
    if (position_ > code_.size()) return std::nullopt;
    return result_;
  }

 private:
  static constexpr int rex_b = 1, rex_x = 2, rex_r = 4, rex_w = 8;

  /// Zeros past the end, which `decode` then notices.
  int next() {
    const std::size_t at = position_++;
    return at < code_.size() ? std::to_integer<int>(code_[at]) : 0;
  }

  std::int64_t read_signed(int size) {
    if (size == 0) return 0;
    std::uint64_t value = 0;
    for (int i = 0; i < size; ++i) value |= static_cast<std::uint64_t>(next()) << (8 * i);
    const int spare_bits = 64 - 8 * size;
    return static_cast<std::int64_t>(value << spare_bits) >> spare_bits;
  }

  int extended(int field, int rex_bit) const { return (field & 7) | ((rex_ & rex_bit) != 0 ? 8 : 0); }

  /// Returns the byte after them.
  int read_prefixes() {
    int byte = next();
    for (; one_byte_forms[byte] == 'p'; byte = next()) {
      rex_ = (byte & 0xf0) == 0x40 ? byte : 0;
      short_operand_ |= byte == 0x66;
      short_address_ |= byte == 0x67;
    }
    return byte;
  }

  char read_opcode(int byte) {
    if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) return read_vector_opcode(byte);
    if (byte != 0x0f) {
      result_.opcode = byte;
      return one_byte_forms[byte];
    }
    const int second = next();
    if (second == 0x38 || second == 0x3a) {
      next();
      return second == 0x38 ? 'm' : 'B';
    }
    result_.opcode = 0x0f00 | second;
    return two_byte_forms[second];
  }

  /// VEX and EVEX, whose first payload byte names the table of opcodes.
  char read_vector_opcode(int lead) {
    const int payload = next();
    const int table = lead == 0xc5 ? 1 : payload & 7;
    position_ += lead == 0xc5 ? 0 : lead == 0xc4 ? 1 : 2;
    const int opcode = next();
    if (table == 1) return two_byte_forms[opcode];
    return table == 3 ? 'B' : 'm';
  }

  void read_operands() {
    const int modrm = next();
    const int mode = modrm >> 6;
    result_.reg = extended(modrm >> 3, rex_r);
    if (mode == 3) {
      result_.rm = extended(modrm, rex_b);
      return;
    }
    int base = modrm & 7;
    bool indexed = false;
    if (base == 4) {
      const int sib = next();
      base = sib & 7;
      indexed = extended(sib >> 3, rex_x) != Instruction::rsp;
    }
    const bool baseless = mode == 0 && base == 5;
    if (!baseless && !indexed) result_.base = extended(base, rex_b);
    result_.displacement = read_signed(mode == 1 ? 1 : mode == 2 || baseless ? 4 : 0);
  }

  int immediate_size(char form) const {
    const int operand = short_operand_ && (rex_ & rex_w) == 0 ? 2 : 4;
    if (form == 'b' || form == 'B') return 1;
    if (form == 'z' || form == 'Z') return operand;
    if (form == 'w') return 2;
    if (form == 'e') return 3;
    if (form == 'd') return 4;
    if (form == 'v') return (rex_ & rex_w) != 0 ? 8 : operand;
    if (form == 'o') return short_address_ ? 4 : 8;
    if (form == 'g' && result_.operation() < 2) return result_.opcode == 0xf6 ? 1 : operand;
    return 0;
  }

  std::span<const std::byte> code_;
  std::size_t position_ = 0;
  int rex_ = 0;
  bool short_operand_ = false;
  bool short_address_ = false;
  Instruction result_;
};

}  // namespace

std::optional<Instruction> decode_instruction(std::span<const std::byte> code) {
  return Decoder(code).decode();
}

std::optional<Instruction> call_ending(std::span<const std::byte> code) {
  // Prefixes do not matter here. A direct call, which is five bytes long, is the likeliest reading.
  for (const int length : {5, 2, 3, 6, 4, 7}) {
    if (length > std::ssize(code)) continue;
    const auto instruction = decode_instruction(code.last(length));
    if (instruction && instruction->length == length && instruction->is_call()) return instruction;
  }
  return std::nullopt;
}

}  // namespace threadvitals::unwind
