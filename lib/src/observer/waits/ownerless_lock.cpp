// Locks that libraries build on futexes of their own, and that record no owner. They are told from the same
// libraries' condition variables by the function that waits.

#include <algorithm>

#include "observer/waits/futex_wait.hpp"

namespace threadvitals::waits {
namespace {

/// A contended Abseil mutex is one word: flags, and the address of a record that lies with a waiter's futex
/// word. The mutex's own address is among the registers that the waiter's frames have saved. 0 if it is not
/// found held.
std::uint64_t abseil_mutex(const FutexWait& wait, const model::Frame& block) {
  constexpr std::uint64_t flag_bits = 0xff, reader = 0x1, waiters = 0x4, writer = 0x8;
  const auto index = static_cast<std::size_t>(&block - wait.frames.data());
  const std::uint64_t begin = wait.frames.front().stack_pointer;
  const std::uint64_t end = wait.frames[std::min(index + 3, wait.frames.size() - 1)].stack_pointer;

  const auto is_waiter_record = [&](std::uint64_t record) {
    return std::ranges::any_of(wait.scene->samples, [&](const source::Sample* sample) {
      return sample->call && sample->call->arguments[0] - record <= flag_bits;
    });
  };
  for (const std::uint64_t address : stack_words(wait.memory, begin, end)) {
    if (address % 8 != 0 || (address >= begin && address < end)) continue;
    const std::uint64_t value = wait.memory.read_value<std::uint64_t>(address).value_or(0);
    const bool held = (value & waiters) != 0 && ((value & reader) != 0) != ((value & writer) != 0);
    if (held && value > flag_bits && is_waiter_record(value & ~flag_bits)) return address;
  }
  return 0;
}

/// parking_lot parks a thread on a word in a record of the thread's own, which also has the lock's address.
/// Rust orders a record's members as it likes. 0 if no lock is found that says that a thread is parked.
std::uint64_t parking_lot_lock(const FutexWait& wait, bool is_mutex) {
  constexpr std::uint8_t locked_and_parked = 3;
  const std::uint64_t middle = wait.word / 8 * 8;
  for (const std::uint64_t key : stack_words(wait.memory, middle - 32, middle + 40)) {
    // A writer that waits for readers adds one to the address.
    const std::uint64_t address = is_mutex ? key : key / 2 * 2;
    const std::uint8_t state = wait.memory.read_value<std::uint8_t>(address).value_or(0);
    if (is_mutex ? state == locked_and_parked : (state & (1U << key % 2)) != 0) return address;
  }
  return 0;
}

}  // namespace

std::optional<LockWait> read_ownerless_lock(const FutexWait& wait) {
  // All of them enter the kernel through `syscall`, which spares the other waits this search.
  if (!wait.under("syscall")) return std::nullopt;
  const auto found = [&](std::string_view name) { return wait.frame_named(name) != nullptr; };

  // Rust's standard library, in either mangling. The futex is the lock.
  if (found("lock_contended") || found("read_contended") || found("write_contended")) {
    return LockWait{.kind = model::WaitKind::lock, .address = wait.word};
  }
  const bool in_mutex = found("parking_lot::raw_mutex::");
  if (in_mutex || found("parking_lot::raw_rwlock::")) {
    const std::uint64_t address = parking_lot_lock(wait, in_mutex);
    return LockWait{.kind = in_mutex ? model::WaitKind::lock : model::WaitKind::rwlock,
                    .address = address != 0 ? address : wait.word,
                    .name = address != 0 ? "" : "a lock of parking_lot"};
  }
  // Abseil parks a thread on a word of the thread's own, also for a condition that it awaits under the lock.
  const model::Frame* block = wait.frame_named("::Mutex::Block");
  if (block == nullptr) block = wait.frame_named("::Mutex::Lock");
  if (block == nullptr || !block->function.starts_with("absl::") || found("::Mutex::Await") ||
      found("LockWhen")) {
    return std::nullopt;
  }
  LockWait lock{.kind = model::WaitKind::lock, .address = abseil_mutex(wait, *block)};
  if (lock.address == 0)
    lock = {.kind = model::WaitKind::lock, .address = wait.word, .name = "an Abseil mutex"};
  // LockWhen is often inlined, and only the waiter's parameters would tell it from Lock.
  lock.signals_events = lock.address == wait.word;
  return lock;
}

}  // namespace threadvitals::waits
