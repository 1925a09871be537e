#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include <threadvitals/pool_probe.hpp>

#include "core/probe/probe.hpp"
#include "core/probe/probe_thread.hpp"

namespace threadvitals {

/// Leads from a `PoolProbe`, or the C API's handle, to its records in this process.
struct PoolProbe::State {
  explicit State(ProbeOptions chosen)
      : options(std::move(chosen)),
        max_threads(options.max_threads),
        latest(pool::Probe::open(options)),
        first_id(latest.load()->account().id()) {}

  /// In a forked child the first use enters the pool in that process's ledger. Null if memory is short.
  pool::Probe* probe() noexcept {
    pool::Probe* current = latest.load(std::memory_order_acquire);
    return current->inherited() ? reopened() : current;
  }

  [[gnu::cold, gnu::noinline]] pool::Probe* reopened() noexcept try {
    ProbeOptions now = options;
    now.max_threads = max_threads;
    return pool::Probe::reopen(latest, now);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  [[gnu::always_inline]] pool::ProbeThread* thread() noexcept {
    pool::ProbeThread* thread = pool::ProbeThread::most_recent(first_id);
    if (thread == nullptr) [[unlikely]]
      return find_thread();
    return thread;
  }

  [[gnu::noinline]] pool::ProbeThread* find_thread() noexcept {
    const pool::Probe* current = probe();
    return current != nullptr ? pool::ProbeThread::of(current->account().id()) : nullptr;
  }

  [[gnu::noinline]] detail::Queued enqueue_without_thread() noexcept {
    pool::Probe* current = probe();
    if (current == nullptr) return {};
    return {current->account().id(), current->count_queued(nullptr, current->account().clock().now())};
  }

  const ProbeOptions options;
  std::atomic<std::size_t> max_threads;
  std::atomic<pool::Probe*> latest;
  /// The probe's id in the process that made it. A forked child never reuses it.
  const std::uint64_t first_id;
};

}  // namespace threadvitals
