#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "ledger/layout.hpp"
#include "ledger/region.hpp"

namespace threadvitals::ledger {

/// False only in the copy of the library that a benchmark measures the cost of timing against.
#if defined(THREADVITALS_UNTIMED)
inline constexpr bool tasks_are_timed = false;
#else
inline constexpr bool tasks_are_timed = true;
#endif

inline std::uint64_t task_time(const Clock& clock) noexcept { return tasks_are_timed ? clock.now() : 0; }

/// Writes one worker's record: plain stores to memory that no other thread writes.
class WorkerSlot {
 public:
  WorkerSlot() = default;
  WorkerSlot(WorkerRecord* record, const Region& region) : record_(record), buckets_(&region.buckets()) {}

  explicit operator bool() const { return record_ != nullptr; }
  WorkerRecord& record() const { return *record_; }

  /// Shows the worker as busy with this task.
  [[gnu::always_inline]] void begin(std::string_view label, std::uint64_t now,
                                    bool from_queue) const noexcept {
    WorkerRecord& worker = record();
    worker.label.set(label);
    worker.started_at.set(now);
    worker.exempt.set(0);
    (from_queue ? worker.queued_serial : worker.direct_serial).bump();
  }

  /// Shows it as free, and so counts the task.
  [[gnu::always_inline]] void end(std::uint64_t now) const noexcept { end_charging(shown_for(now)); }
  [[gnu::always_inline]] void end_charging(std::uint64_t ticks) const noexcept {
    // The serial comes first: a reader may miss this task's time for a moment, but never counts it twice.
    show_free();
    record_->busy.bump_real(ticks);
  }
  /// Also observes the task, as one that took no time.
  [[gnu::always_inline]] void end_unseen() const noexcept {
    record_->run.counts[0].bump();
    show_free();
  }

  /// How long it has shown the same task.
  [[gnu::always_inline]] std::uint64_t shown_for(std::uint64_t now) const noexcept {
    return ticks_between(record_->started_at.get(), now);
  }

  /// The task that it shows has ended, but others that overlapped it keep the worker busy.
  void forget_task(std::uint64_t now, std::uint64_t charged) const noexcept {
    record_->label.set({});
    record_->exempt.set(0);
    record_->started_at.set(now);
    record_->busy.bump_real(charged);
  }

  [[gnu::always_inline]] void observe_wait(std::uint64_t from, std::uint64_t to) const noexcept {
    observe(record_->wait, ticks_between(from, to), ticks_between(from, to));
  }
  [[gnu::always_inline]] void observe_run(std::uint64_t from, std::uint64_t to) const noexcept {
    observe_run(from, to, ticks_between(from, to));
  }
  [[gnu::always_inline]] void observe_run(std::uint64_t from, std::uint64_t to,
                                          std::uint64_t charged) const noexcept {
    observe(record_->run, ticks_between(from, to), charged);
  }

 private:
  [[gnu::always_inline]] void show_free() const noexcept {
    WorkerRecord& worker = record();
    (worker.queued_serial.get() % 2 == 1 ? worker.queued_serial : worker.direct_serial).bump();
  }

  [[gnu::always_inline]] void observe(Histogram& histogram, std::uint64_t ticks,
                                      std::uint64_t charged) const noexcept {
    if (!tasks_are_timed) return;
    histogram.sum.bump_real(charged);
    histogram.counts[buckets_->of(ticks)].bump();
  }

  WorkerRecord* record_ = nullptr;
  const Buckets* buckets_ = nullptr;
};

}  // namespace threadvitals::ledger
