#include <threadvitals/pool_probe.hpp>

#include <exception>
#include <utility>

#include "core/options/validation.hpp"
#include "core/probe/probe.hpp"
#include "core/probe/probe_state.hpp"
#include "core/probe/probe_thread.hpp"
#include "core/probe/unwinding.hpp"
#include "core/reporting/stats.hpp"

namespace threadvitals {

PoolProbe::PoolProbe(ProbeOptions options) {
  pool::validate_common(options.name, options.queue_capacity, options.stuck_after, options.exhausted_after);
  pool::validate_thread_count("max_threads", options.max_threads);
  state_ = std::make_unique<State>(std::move(options));
}

PoolProbe::~PoolProbe() {
  if (pool::Probe* probe = state_->latest; !probe->inherited()) probe->close();
}

std::uint64_t PoolProbe::id() noexcept {
  const pool::Probe* probe = state_->probe();
  return probe != nullptr ? probe->account().id() : 0;
}

[[gnu::flatten]] detail::Queued PoolProbe::enqueue() noexcept {
  if (pool::ProbeThread* thread = state_->thread()) [[likely]]
    return {thread->probe_id(), thread->count_queued()};
  return state_->enqueue_without_thread();
}

[[gnu::flatten]] PoolProbe::TaskGuard PoolProbe::task(std::string_view label) noexcept {
  TaskGuard guard;
  if (pool::ProbeThread* thread = state_->thread()) thread->begin_guard(guard.task_, label);
  return guard;
}

PoolProbe::TaskGuard PoolProbe::task(std::string_view label, std::string_view kind) noexcept {
  TaskGuard guard = task(label);
  if (guard.task_.thread != nullptr) guard.task_.thread->set_kind(guard.task_, kind, nullptr);
  return guard;
}

PoolProbe::WorkerGuard PoolProbe::worker() noexcept {
  WorkerGuard guard;
  if (pool::ProbeThread* thread = state_->thread(); thread != nullptr && thread->begin_worker()) {
    guard.thread_ = thread;
    guard.exceptions_ = std::uncaught_exceptions();
  }
  return guard;
}

void PoolProbe::rejected() noexcept {
  if (pool::ProbeThread* thread = state_->thread()) thread->note_refusal();
  if (pool::Probe* probe = state_->probe()) probe->rejected();
}

void PoolProbe::set_queued(std::size_t tasks) noexcept {
  if (pool::Probe* probe = state_->probe()) probe->set_queued(tasks);
}

void PoolProbe::set_threads(std::size_t threads) noexcept {
  if (pool::Probe* probe = state_->probe()) probe->set_threads(threads);
}

void PoolProbe::worker_died(std::string_view label) noexcept {
  if (pool::Probe* probe = state_->probe()) probe->report_death(label);
}

void PoolProbe::set_max_threads(std::size_t threads) noexcept {
  state_->max_threads = threads;
  if (pool::Probe* probe = state_->probe()) probe->account().record().max_threads.set(threads);
}

PoolStats PoolProbe::stats() const {
  pool::Probe* probe = state_->probe();
  if (probe == nullptr) throw std::bad_alloc();
  return pool::stats_of(probe->counts());
}

PoolProbe::TaskGuard& PoolProbe::TaskGuard::operator=(TaskGuard&& other) noexcept {
  if (this != &other) {
    end();
    task_ = std::exchange(other.task_, {});
    failed_ = other.failed_;
  }
  return *this;
}

PoolProbe::TaskGuard::~TaskGuard() { end(); }

void PoolProbe::TaskGuard::end() noexcept {
  if (task_.thread != nullptr) task_.thread->end_guard(task_, failed_);
}

void PoolProbe::TaskGuard::long_lived() noexcept {
  if (task_.thread != nullptr) task_.thread->mark_long_lived(task_);
}

PoolProbe::WorkerGuard& PoolProbe::WorkerGuard::operator=(WorkerGuard&& other) noexcept {
  if (this != &other) {
    end();
    thread_ = std::exchange(other.thread_, nullptr);
    exceptions_ = other.exceptions_;
  }
  return *this;
}

PoolProbe::WorkerGuard::~WorkerGuard() { end(); }

void PoolProbe::WorkerGuard::end() noexcept {
  if (thread_ != nullptr) {
    thread_->end_worker(std::uncaught_exceptions() > exceptions_ && !pool::Unwinding().exiting());
  }
}

}  // namespace threadvitals
