#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>

#include <threadvitals/detail/wrapped.hpp>

#include "ledger/clock.hpp"
#include "ledger/layout.hpp"

namespace threadvitals::pool {

/// The ledger's clock, and the kernel's coarse one, which costs less but moves only once a jiffy.
struct SystemClocks : ledger::Clock {
  [[gnu::always_inline]] static std::uint64_t coarse() noexcept {
    return ledger::nanoseconds_on(CLOCK_MONOTONIC_COARSE);
  }
};

/// Times one thread's tasks, and reads the clock less often while they come so fast that reading it would be
/// much of their cost.
///
/// An event is a task being queued or begun. After `run_up` events in quick succession the thread is in a
/// rush, where a stride of events shares one reading. The next reading usually proves that they all fell
/// within the histograms' first bucket. No reading is shared across jiffies, so a time is never more than a
/// jiffy early, however long the thread then sleeps or a task runs.
///
/// A slow stride may hide longer tasks, but is more often an interrupt: a virtual machine can have a thousand
/// a second. So the rush goes on while it has credit. An event earns one, and each task that a stride might
/// hide costs `price`; the run-up pays for the stride that ends the rush. That bounds the share of tasks in a
/// wrong bucket.
///
/// For sums, one task in `weight` is picked at random, timed, and stands for the others. Sampling by the
/// jiffy would be cheaper, but periodic work and preemption keep step with the jiffy.
///
/// Only `finish_elsewhere` may be called by other threads.
template <class Clocks>
class PacedClock {
 public:
  static constexpr std::uint32_t longest_stride = 32;
  static constexpr std::uint32_t price = 128;
  static constexpr std::uint32_t run_up = longest_stride * price;
  static constexpr std::uint32_t weight = 64;

  struct Run {
    std::uint64_t ended_at;
    /// What it adds to sums of run time.
    std::uint64_t charged;
  };

  explicit PacedClock(const Clocks& clocks) noexcept
      : clocks_(clocks), brief_(clocks.ticks(ledger::bucket_bounds.front())) {}

  /// The time of an event.
  [[gnu::always_inline]] std::uint64_t now() noexcept {
    if (rush_ == 0) [[unlikely]]
      return read_at_leisure();
    const std::uint64_t coarse = clocks_.coarse();
    if (coarse != rush_ || --events_left_ == 0) [[unlikely]]
      return read_in_rush(coarse);
    return last_;
  }

  /// Returns the time. It fills `start` in place, as copying a fresh one would stall for longer than a
  /// reading. `start.rush` is the coarse time, with its bits flipped if the task is picked.
  [[gnu::always_inline]] std::uint64_t begin(detail::Start& start) noexcept {
    std::uint64_t at = now();
    start.rush = rush_;
    if (rush_ != 0 && draw()) [[unlikely]] {
      start.rush = ~rush_;
      at = clocks_.now();
    }
    return start.at = at;
  }

  /// Whether a task that ends now can be put in the first bucket and charged nothing, with no reading.
  [[gnu::always_inline]] bool ends_unseen(const detail::Start& start) const noexcept {
    return start.rush != 0 && start.at == last_ && clocks_.coarse() == start.rush;
  }

  [[gnu::always_inline]] Run finish(const detail::Start& start) const noexcept {
    const std::uint64_t now = clocks_.now();
    const std::uint64_t length = ledger::ticks_between(start.at, now);
    return {now, start.rush == 0 ? length : stands_for(start, length) * length};
  }

  /// As a task outside a rush, which needs nothing that the owning thread writes.
  Run finish_elsewhere(const detail::Start& start) const noexcept { return finish({start.at, 0}); }

  /// Ends any rush. It takes a whole run-up to begin the next.
  void start_over() noexcept { start_run_up(last_); }

 private:
  /// Longer than interrupts take. It ends a rush, and a run-up too.
  std::uint64_t pause() const noexcept { return 10 * brief_; }

  /// A task in which a jiffy ends is always seen, so it stands for itself alone. So does a long one in which
  /// a stride ends, as when it queues thousands of others.
  [[gnu::noinline]] std::uint64_t stands_for(const detail::Start& start,
                                             std::uint64_t length) const noexcept {
    if (last_ > start.at && length > pause()) return 1;
    const std::uint64_t coarse = clocks_.coarse();
    if (coarse == start.rush) return 0;
    return coarse == ~start.rush ? weight : 1;
  }

  /// True once in `weight` times, by Knuth's linear congruential generator.
  [[gnu::always_inline]] bool draw() noexcept {
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    return random_ <= UINT64_MAX / weight;
  }

  [[gnu::always_inline]] std::uint64_t read_at_leisure() noexcept {
    const std::uint64_t now = clocks_.now();
    if (now - last_ > pause()) {
      start_run_up(now);
    } else if (--events_left_ == 0) [[unlikely]] {
      return end_run_up(now);
    }
    return last_ = now;
  }

  void start_run_up(std::uint64_t now) noexcept {
    rush_ = 0;
    run_up_from_ = now;
    events_left_ = run_up;
  }

  [[gnu::noinline]] std::uint64_t end_run_up(std::uint64_t now) noexcept {
    // A stride should take half of what it may, so that an uneven pace does not end the rush.
    const std::uint64_t fitting = run_up * (brief_ / 2) / std::max<std::uint64_t>(now - run_up_from_, 1);
    stride_ = static_cast<std::uint32_t>(std::min<std::uint64_t>(fitting, longest_stride));
    if (stride_ < 2) {
      start_run_up(now);
      return last_ = now;
    }
    events_left_ = stride_;
    credit_ = 0;
    // Or threads that live briefly would all pick the same tasks.
    random_ ^= now;
    rush_ = clocks_.coarse();
    // A reading to share must not be older than its jiffy, and the thread may have been preempted since
    // `now`.
    return last_ = clocks_.now();
  }

  [[gnu::noinline]] std::uint64_t read_in_rush(std::uint64_t coarse) noexcept {
    const std::uint64_t now = clocks_.now();
    const std::uint64_t took = now - last_;
    const std::uint64_t credit = std::min(credit_ + stride_ - events_left_, run_up);
    const std::uint64_t cost = took <= brief_ ? 0 : took / brief_ * price;
    if (took <= pause() && cost <= credit) {
      credit_ = static_cast<std::uint32_t>(credit - cost);
      rush_ = coarse;
      events_left_ = stride_;
    } else {
      start_run_up(now);
    }
    return last_ = now;
  }

  const Clocks clocks_;
  const std::uint64_t brief_;
  /// The latest reading, and in a rush the coarse time of it.
  std::uint64_t last_ = 0;
  std::uint64_t rush_ = 0;
  std::uint64_t random_ = 0;
  /// Of the run-up, or of the stride.
  std::uint32_t events_left_ = run_up;
  std::uint32_t stride_ = 0;
  std::uint32_t credit_ = 0;
  std::uint64_t run_up_from_ = 0;
};

}  // namespace threadvitals::pool
