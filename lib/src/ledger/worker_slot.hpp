#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "ledger/layout.hpp"
#include "ledger/region.hpp"

namespace threadvitals::ledger {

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

  /// Shows the worker as free, which counts the task, and adds the task's time to the busy time.
  [[gnu::always_inline]] void end(std::uint64_t now) const noexcept {
    WorkerRecord& worker = record();
    // The serial comes first: a reader may miss this task's time for a moment, but never counts it twice.
    (worker.queued_serial.get() % 2 == 1 ? worker.queued_serial : worker.direct_serial).bump();
    worker.busy.bump_real(ticks_between(worker.started_at.get(), now));
  }

  /// The task that the slot shows has ended, but others that overlapped it keep the worker busy.
  void forget_task(std::uint64_t now) const noexcept {
    set_label({});
    discount(0, now);
  }

  /// These change a text while a task may be showing.
  void set_label(std::string_view label) const noexcept { change(record_->label, label); }
  void set_context(std::string_view context) const noexcept { change(record_->context, context); }

  /// Takes the time from `since` to `now` off the age of the shown task. It still counts as busy time.
  void discount(std::uint64_t since, std::uint64_t now) const noexcept {
    const std::uint64_t ticks = ticks_between(std::max(since, record_->started_at.get()), now);
    // The start comes first: a reader that sees any later store also sees that the start moved, and retries.
    record_->started_at.bump(ticks);
    record_->busy.bump_real(ticks);
  }

  [[gnu::always_inline]] void observe_wait(std::uint64_t from, std::uint64_t to) const noexcept {
    observe(record_->wait, ticks_between(from, to));
  }
  [[gnu::always_inline]] void observe_run(std::uint64_t from, std::uint64_t to) const noexcept {
    observe(record_->run, ticks_between(from, to));
  }

 private:
  void change(Text<max_label_bytes>& field, std::string_view text) const noexcept {
    record_->text_version.bump();
    field.set(text);
    record_->text_version.bump();
  }

  [[gnu::always_inline]] void observe(Histogram& histogram, std::uint64_t ticks) const noexcept {
    histogram.sum.bump_real(ticks);
    histogram.counts[buckets_->of(ticks)].bump();
  }

  WorkerRecord* record_ = nullptr;
  const Buckets* buckets_ = nullptr;
};

}  // namespace threadvitals::ledger
