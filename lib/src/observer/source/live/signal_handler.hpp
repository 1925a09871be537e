#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "observer/source/stack_copy.hpp"

// The hand-off between a thread that wants a stack (W) and the signal handler (H) on the thread that
// has it. Each slot's word goes through these states:
//
//          W claims         W posts              H takes            H has copied
//   free ----------> held ----------> thread id ---------> copying --------------> done
//    ^               | ^                  |                   |                     |
//    +---------------+ +------------------+                   | W gives up          | W takes
//    |   W releases    ^    W gives up                        v                     | the copy
//    |                 +----------------------------------------------------------- +
//    |                                                    abandoned
//    +------------------------------------------------------- +
//                             H has copied
//
// H touches the parcel only in `copying` and `abandoned`, and W only in `held`. The slot, which is
// never destroyed, owns the parcel, so W may leave at any time; the next W to claim the slot frees it.
// The signal carries nothing: one that comes late finds no slot with its thread's id, or answers a
// newer request for the same thread, which is as good.

namespace threadvitals::live {

struct SignalParcel {
  std::shared_ptr<const std::vector<source::Mapping>> mappings;
  source::Registers registers;
  source::Extent extent;
  std::array<std::byte, source::max_stack_bytes> bytes;
};

struct SignalSlot {
  enum State : pid_t { free = 0, held = -1, copying = -2, done = -3, abandoned = -4 };

  std::atomic<pid_t> word{free};
  SignalParcel* parcel = nullptr;
};

/// Shared by all the dumps of this process.
extern std::array<SignalSlot, 256> signal_slots;

/// A futex word, raised and woken after each copy.
extern std::atomic<std::uint32_t> signal_answers;

/// Copies the interrupted thread's registers and stack into each slot that asks for them.
void copy_stack_on_signal(int signal, siginfo_t* info, void* context);

}  // namespace threadvitals::live
