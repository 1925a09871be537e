#include "observer/unwind/frame_cursor.hpp"

#if defined(__aarch64__)
#include <libunwind-aarch64.h>
#else
#include <libunwind-x86_64.h>
#endif
#include <pthread.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <new>

#include "observer/unwind/processor.hpp"

// Exported for unwinders of other address spaces, such as perf's, but in no header.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace threadvitals::unwind {
namespace {

/// Where libunwind is told that a table of one entry lies: no process has memory there.
constexpr unw_word_t entry_address = 0x8000'0000'0000'0000;

CursorContext& context_of(void* argument) { return *static_cast<CursorContext*>(argument); }

int find_description(unw_addr_space_t space, unw_word_t address, unw_proc_info_t* info, int need_rules,
                     void* argument) {
  CursorContext& context = context_of(argument);
  unw_dyn_info_t table{};
  table.start_ip = address;
  table.end_ip = address + 1;
  table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
  table.u.rti.segbase = context.table_base;
  table.u.rti.table_data = entry_address;
  table.u.rti.table_len = 1;
  const int error = UNW_OBJ(dwarf_search_unwind_table)(space, address, &table, info, need_rules, argument);
  context.rule->start = info->start_ip;
  context.rule->end = info->end_ip;
  // Between two functions. libunwind frees what it has just allocated only if the search succeeds.
  return error == -UNW_ENOINFO && info->unwind_info != nullptr ? 0 : error;
}

/// Guards libunwind's allocator, whose own lock a fork could otherwise copy while it is held.
constinit std::mutex libunwind_mutex;
[[maybe_unused]] const int libunwind_follows_fork = ::pthread_atfork(
    [] { libunwind_mutex.lock(); }, [] { libunwind_mutex.unlock(); }, [] { libunwind_mutex.unlock(); });

/// Reading a page of a file on a mount that hangs never returns, and must not hold up other processes'
/// stacks.
struct LibunwindReleased {
  LibunwindReleased() { libunwind_mutex.unlock(); }
  LibunwindReleased(const LibunwindReleased&) = delete;
  LibunwindReleased& operator=(const LibunwindReleased&) = delete;
  ~LibunwindReleased() { libunwind_mutex.lock(); }
};

/// A hidden instruction reads as zero, which is DW_CFA_nop.
std::optional<std::uint64_t> word_of_description(CursorContext& context, unw_word_t address) {
  const LibunwindReleased released;
  auto word = context.image->read<std::uint64_t>(address);
  for (auto hidden = std::ranges::lower_bound(context.hidden, address);
       word && hidden != context.hidden.end() && *hidden - address < sizeof *word; ++hidden) {
    *word &= ~(std::uint64_t{0xff} << (*hidden - address) * 8);
  }
  return word;
}

std::optional<std::uint64_t> word_for(CursorContext& context, unw_word_t address) {
  if (context.rule != nullptr && address == entry_address) return std::bit_cast<std::uint64_t>(context.entry);
  if (context.rule != nullptr) return word_of_description(context, address);
  // A rule's expressions stay in the image. Its writable part may hold a stack.
  const Elf64_Phdr* segment = context.image != nullptr ? context.image->segment_at(address) : nullptr;
  if (segment != nullptr && (segment->p_flags & PF_W) == 0)
    return context.image->read<std::uint64_t>(address);
  return context.stack->word_at(address);
}

int access_memory(unw_addr_space_t, unw_word_t address, unw_word_t* value, int write, void* argument) {
  CursorContext& context = context_of(argument);
  if (write != 0 || context.reads_left-- <= 0) return -UNW_EINVAL;
  const auto word = word_for(context, address);
  *value = word.value_or(0);
  context.missing_memory |= !word;
  return word ? 0 : -UNW_EINVAL;
}

int access_register(unw_addr_space_t, unw_regnum_t name, unw_word_t* value, int write, void* argument) {
  CursorContext& context = context_of(argument);
  if (write != 0 || name < 0 || name >= source::Registers::count || !context.registers.has(name)) {
    context.missing_register = name;
    return -UNW_EBADREG;
  }
  *value = context.registers.values[name];
  return 0;
}

/// Holds only the callbacks, so one serves every process.
unw_addr_space_t address_space() {
  static unw_addr_space_t space = [] {
    unw_accessors_t accessors{};
    accessors.find_proc_info = find_description;
    accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
    accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) { return -UNW_ENOINFO; };
    accessors.access_mem = access_memory;
    accessors.access_reg = access_register;
    unw_addr_space_t made = unw_create_addr_space(&accessors, 0);
    if (made == nullptr) throw std::bad_alloc();
    return made;
  }();
  return space;
}

/// libunwind 1.6 indexes an array with the operand of DW_CFA_register, unchecked. A state of another
/// size is another version's, whose layout is not known here.
bool names_only_real_registers(const void* state, std::size_t size) {
  struct {
    std::uint64_t return_column;
    std::array<char, source::Registers::with_rules + 2> kinds;
    std::array<std::uint64_t, source::Registers::with_rules + 2> values;
  } known{};
  if (size != sizeof known) return true;
  std::memcpy(&known, state, size);
  constexpr char in_register = 3;
  for (int name = 0; name < source::Registers::with_rules; ++name) {
    if (known.kinds[name] == in_register && known.values[name] >= source::Registers::with_rules) return false;
  }
  return known.return_column < source::Registers::count;
}

int keep_state(void* argument, void* state, std::size_t size, unw_word_t start, unw_word_t end) {
  CursorContext& context = context_of(argument);
  const std::uint64_t address = context.registers.values[source::Registers::pc];
  if (address < start || address >= end || address >= context.rule->end) return 0;
  if (names_only_real_registers(state, size)) {
    context.rule->state.resize((size + 7) / 8);
    std::memcpy(context.rule->state.data(), state, size);
  }
  return -UNW_ESTOPUNWIND;
}

unw_cursor_t* as_cursor(std::array<std::uint64_t, source::Registers::cursor_words>& words) {
  static_assert(sizeof(unw_cursor_t) <= sizeof words);
  return reinterpret_cast<unw_cursor_t*>(words.data());
}

}  // namespace

UnwindRule read_unwind_rule(symbols::LoadedImage& image, std::uint64_t table_base, FrameTable::Entry entry,
                            std::uint64_t address) {
  UnwindRule rule;
  CursorContext context{.image = &image,
                        .table_base = table_base,
                        .entry = entry,
                        .rule = &rule,
                        .hidden = hidden_instructions(image, table_base + entry.description),
                        .reads_left = 1 << 20};
  context.registers.set(source::Registers::pc, address);
  context.registers.set(source::Registers::sp, 0);

  const std::lock_guard lock(libunwind_mutex);
  unw_cursor_t cursor;
  if (unw_init_remote(&cursor, address_space(), &context) != 0) return {};
  unw_reg_states_iterate(&cursor, keep_state, &context);
  if (rule.state.empty()) return {};
  rule.signal_frame = unw_is_signal_frame(&cursor) > 0;
  return rule;
}

FrameCursor::FrameCursor(const source::Registers& registers, StackMemory& stack) : context_{.stack = &stack} {
  reset(registers);
}

void FrameCursor::reset(const source::Registers& registers) {
  context_.registers = registers;
  at_start_ = true;
  unw_init_remote(as_cursor(cursor_), address_space(), &context_);
}

FrameCursor::Step FrameCursor::step(const UnwindRule& rule, symbols::LoadedImage& image) {
  context_.image = &image;
  context_.reads_left = 4096;
  context_.missing_register.reset();
  context_.missing_memory = false;
  const int result = unw_apply_reg_state(as_cursor(cursor_), const_cast<std::uint64_t*>(rule.state.data()));
  at_start_ = at_start_ && result < 0;
  if (result >= 0) return result > 0 ? Step::moved : Step::outermost;
  if (context_.missing_register == source::Registers::fp) return Step::needs_frame_pointer;
  if (context_.missing_register) return Step::needs_register;
  return context_.missing_memory ? Step::needs_memory : Step::bad_rule;
}

std::optional<std::uint64_t> FrameCursor::return_address_given(std::uint64_t frame_pointer,
                                                               const UnwindRule& rule,
                                                               symbols::LoadedImage& image) {
  const auto cursor = cursor_;
  const bool at_start = at_start_;
  const source::Registers registers = context_.registers;
  assume_frame_pointer(frame_pointer);
  const auto address = step(rule, image) == Step::moved ? value_of(source::Registers::pc) : std::nullopt;
  cursor_ = cursor;
  at_start_ = at_start;
  context_.registers = registers;
  return address;
}

std::optional<std::uint64_t> FrameCursor::value_of(source::Registers::Name name) {
  // On aarch64 libunwind has one name for the link register and the program counter, which are the same only
  // in a frame that is returned to.
  if (at_start_)
    return context_.registers.has(name) ? std::optional(context_.registers.values[name]) : std::nullopt;
  context_.reads_left = 1;
  unw_word_t value = 0;
  const unw_regnum_t number = name == source::Registers::pc ? unw_regnum_t{UNW_REG_IP} : unw_regnum_t{name};
  if (unw_get_reg(as_cursor(cursor_), number, &value) != 0) return std::nullopt;
  return value;
}

source::Registers FrameCursor::registers() {
  source::Registers registers;
  for (int name = 0; name < source::Registers::count; ++name) {
    if (const auto value = value_of(static_cast<source::Registers::Name>(name))) registers.set(name, *value);
  }
  return registers;
}

}  // namespace threadvitals::unwind
