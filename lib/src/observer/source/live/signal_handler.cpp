// This runs on the application's threads, at any instruction: it must not allocate, lock or fault.

#include "observer/source/live/signal_handler.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "observer/base/race_checks.hpp"
#include "observer/source/live/proc/memory.hpp"

namespace threadvitals::live {
namespace {

void copy_stack_at(const ucontext_t& context, pid_t self, SignalParcel& parcel) {
  parcel.registers = source::registers_of(context);
  parcel.extent = source::stack_extent(*parcel.mappings, parcel.registers.stack_pointer());
  parcel.extent.size =
      proc::read_memory(self, parcel.extent.start, std::span(parcel.bytes).first(parcel.extent.size));
}

/// Not inlined, so that other hosts need no room for the context on a small signal stack.
[[gnu::noinline]] void copy_stack_from_here(pid_t self, SignalParcel& parcel) {
  ucontext_t context{};
  ::getcontext(&context);
  copy_stack_at(context, self, parcel);
}

}  // namespace

constinit std::array<SignalSlot, 256> signal_slots;
constinit std::atomic<std::uint32_t> signal_answers{0};

void copy_stack_on_signal(int, siginfo_t*, void* context) {
  const int saved_errno = errno;
  const pid_t self = ::gettid();
  for (SignalSlot& slot : signal_slots) {
    pid_t word = slot.word.load(std::memory_order_relaxed);
    if (word != self || !slot.word.compare_exchange_strong(word, SignalSlot::copying)) continue;

    // ThreadSanitizer lets the thread run on and calls the handler later, with registers that no longer match
    // the stack.
    if (base::has_thread_sanitizer()) {
      copy_stack_from_here(self, *slot.parcel);
    } else {
      copy_stack_at(*static_cast<const ucontext_t*>(context), self, *slot.parcel);
    }

    word = SignalSlot::copying;
    if (!slot.word.compare_exchange_strong(word, SignalSlot::done)) slot.word.store(SignalSlot::free);
    signal_answers.fetch_add(1);
    ::syscall(SYS_futex, &signal_answers, FUTEX_WAKE_PRIVATE, INT_MAX);
  }
  errno = saved_errno;
}

}  // namespace threadvitals::live
