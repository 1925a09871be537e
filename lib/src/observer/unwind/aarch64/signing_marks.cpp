// The description of a function that signs its return address marks where it does so. libunwind before 1.7
// gives up at such a mark. Every return address is stripped anyway, so the marks are hidden from it, and to
// find them takes knowing the length of each instruction.
#include <dwarf.h>

#include <string_view>

#include "observer/unwind/processor.hpp"

namespace threadvitals::unwind {
namespace {

/// DW_CFA_AARCH64_negate_ra_state, and the same with the program counter in the signature.
bool is_signing_mark(unsigned opcode) { return opcode == 0x2d || opcode == 0x2c; }

/// One letter for each operand: n is a LEB128 number, b a block with its length before it, and a digit that
/// many bytes. Nothing for an unknown opcode.
std::optional<std::string_view> operands_of(unsigned opcode) {
  if (opcode >= DW_CFA_advance_loc) return (opcode & 0xc0) == DW_CFA_offset ? "n" : "";
  switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_remember_state:
    case DW_CFA_restore_state:
      return "";
    case DW_CFA_advance_loc1:
      return "1";
    case DW_CFA_advance_loc2:
      return "2";
    case DW_CFA_advance_loc4:
      return "4";
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_GNU_args_size:
      return "n";
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_register:
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
      return "nn";
    case DW_CFA_def_cfa_expression:
      return "b";
    case DW_CFA_expression:
    case DW_CFA_val_expression:
      return "nb";
    default:
      return std::nullopt;
  }
}

/// Returns where the operands end, which may be past the end of `bytes`.
std::size_t skip_operands(std::span<const std::uint8_t> bytes, std::size_t at, std::string_view operands) {
  for (const char operand : operands) {
    if (operand != 'n' && operand != 'b') {
      at += operand - '0';
      continue;
    }
    std::uint32_t number = 0;
    for (int shift = 0; at < bytes.size(); shift += 7) {
      if (shift < 32) number |= (bytes[at] & 0x7fU) << shift;
      if (bytes[at++] < 0x80) break;
    }
    if (operand == 'b') at += number;
  }
  return at;
}

}  // namespace

std::vector<std::uint64_t> hidden_instructions(symbols::LoadedImage& image, std::uint64_t description) {
  constexpr std::uint32_t most_bytes = 1 << 20;
  const std::uint32_t length = image.read<std::uint32_t>(description).value_or(0);
  const std::uint64_t start = description + sizeof length;
  const auto bytes = image.read_array<std::uint8_t>(start, length <= most_bytes ? length : 0);

  std::vector<std::uint64_t> marks;
  // As assemblers write it: the parent, the function's start and size, and a block of augmentation data.
  for (std::size_t at = skip_operands(bytes, 0, "444b"); at < bytes.size();) {
    if (is_signing_mark(bytes[at])) {
      marks.push_back(start + at++);
      continue;
    }
    const auto operands = operands_of(bytes[at]);
    if (!operands) break;
    at = skip_operands(bytes, at + 1, *operands);
  }
  return marks;
}

}  // namespace threadvitals::unwind
