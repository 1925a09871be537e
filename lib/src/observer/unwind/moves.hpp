// What bare_code.cpp must know of the processor. Each processor's folder defines all of it.
#pragma once

#include <cstdint>
#include <optional>

#include "observer/symbols/loaded_image.hpp"

namespace threadvitals::unwind {

/// What an instruction does to the flow of control and to the frame.
struct Move {
  enum class Flow { next, call, branch, jump, leave };
  /// A store or load, at this distance from the stack pointer as it is before `stack_change`.
  struct Transfer {
    std::int64_t offset = 0;
    bool stores = false;
  };

  std::uint64_t length = 0;
  Flow flow = Flow::next;
  /// Of a call, branch or jump; 0 if it is known only at run time.
  std::uint64_t target = 0;
  /// It first sets the stack pointer to the frame pointer plus this.
  std::optional<std::int64_t> stack_from_frame;
  /// Nothing if it is known only at run time.
  std::optional<std::int64_t> stack_change = 0;
  std::optional<Transfer> return_address, frame_pointer;
};

/// Nothing for a trap, and for what is no instruction.
std::optional<Move> move_at(symbols::LoadedImage& image, std::uint64_t address);

/// The register in which a call leaves its return address. Nothing if it pushes it.
std::optional<int> link_register();

/// Whether the code at `address` is musl's `_start`, or that of its loader.
bool is_musl_entry(symbols::LoadedImage& image, std::uint64_t address);

/// Whether a return address is in the first function of a thread of musl's.
bool is_outermost_in_musl(symbols::LoadedImage& image, std::uint64_t address);

}  // namespace threadvitals::unwind
