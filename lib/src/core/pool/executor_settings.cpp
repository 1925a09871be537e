// The part of `Executor` that changes its settings while it runs.
#include "core/pool/executor.hpp"

namespace threadvitals::pool {

LiveSettings Executor::live_settings() const {
  return {.core_threads = record_.core_threads.get(),
          .max_threads = record_.max_threads.get(),
          .queue_capacity = record_.queue_capacity.get(),
          .keep_alive = keep_alive_.load(),
          .stuck_after = std::chrono::nanoseconds(record_.stuck_after_ns.get()),
          .exhausted_after = std::chrono::nanoseconds(record_.exhausted_after_ns.get())};
}

void Executor::apply(const LiveSettings& settings) {
  const WorkerSignals::Outsider outsider;
  const std::lock_guard lock(mutex_);
  if (settings.stuck_after) record_.stuck_after_ns.set(settings.stuck_after->count());
  if (settings.exhausted_after) record_.exhausted_after_ns.set(settings.exhausted_after->count());
  if (settings.keep_alive) keep_alive_ = *settings.keep_alive;
  if (settings.queue_capacity) {
    // Only admission reads the capacity, so the tasks beyond a smaller one stay queued.
    record_.queue_capacity.set(*settings.queue_capacity);
    capacity_ = capacity_of(*settings.queue_capacity);
    queue_.keep_room_for(*settings.queue_capacity);
  }
  set_sizes(settings.core_threads.value_or(core_), settings.max_threads.value_or(max_));
  // If the queue is now over its capacity, the pool grows as it would have when the queue filled.
  if (!queue_.closed()) start_missing_workers();
}

}  // namespace threadvitals::pool
