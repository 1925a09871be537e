#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "observer/source/stack_copy.hpp"
#include "observer/unwind/stack_memory.hpp"
#include "observer/unwind/unwind_rules.hpp"

// All that touches libunwind. Only its remote interface is used, on copied bytes: the local one takes
// the dynamic loader's lock, and `unw_step` guesses where it has no rule.

namespace threadvitals::unwind {

/// The rule at `address`, from the description that `entry` of a `FrameTable` points to.
UnwindRule read_unwind_rule(symbols::LoadedImage& image, std::uint64_t table_base, FrameTable::Entry entry,
                            std::uint64_t address);

/// What libunwind's callbacks work on.
struct CursorContext {
  source::Registers registers;
  StackMemory* stack = nullptr;
  symbols::LoadedImage* image = nullptr;
  /// While a rule is read.
  std::uint64_t table_base = 0;
  FrameTable::Entry entry;
  UnwindRule* rule = nullptr;
  std::vector<std::uint64_t> hidden;
  /// DWARF expressions can loop.
  int reads_left = 0;
  std::optional<int> missing_register;
  bool missing_memory = false;
};

/// A position in a stack, which rules move outwards.
class FrameCursor {
 public:
  enum class Step { moved, outermost, needs_frame_pointer, needs_register, needs_memory, bad_rule };

  FrameCursor(const source::Registers& registers, StackMemory& stack);
  FrameCursor(const FrameCursor&) = delete;
  FrameCursor& operator=(const FrameCursor&) = delete;

  /// Starts afresh from a frame found by other means.
  void reset(const source::Registers& registers);

  /// After `needs_frame_pointer` it has not moved.
  Step step(const UnwindRule& rule, symbols::LoadedImage& image);

  /// The return address that `step` would find if the frame pointer had this value.
  std::optional<std::uint64_t> return_address_given(std::uint64_t frame_pointer, const UnwindRule& rule,
                                                    symbols::LoadedImage& image);
  void assume_frame_pointer(std::uint64_t value) { context_.registers.set(source::Registers::fp, value); }

  /// In the current frame.
  std::optional<std::uint64_t> value_of(source::Registers::Name name);
  /// All that are known.
  source::Registers registers();

 private:
  CursorContext context_;
  /// It has not moved from the frame whose registers `context_` has.
  bool at_start_ = true;
  /// Room for an `unw_cursor_t`.
  std::array<std::uint64_t, source::Registers::cursor_words> cursor_;
};

}  // namespace threadvitals::unwind
