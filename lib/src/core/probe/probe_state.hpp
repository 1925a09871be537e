#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include <threadvitals/pool_probe.hpp>

#include "core/probe/member.hpp"
#include "core/probe/probe.hpp"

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

  [[gnu::always_inline]] pool::Member* member() noexcept {
    pool::Member* member = pool::Member::at_hand(first_id);
    if (member == nullptr) [[unlikely]]
      return find_member();
    return member;
  }

  [[gnu::noinline]] pool::Member* find_member() noexcept {
    const pool::Probe* current = probe();
    return current != nullptr ? pool::Member::of(current->account().id()) : nullptr;
  }

  [[gnu::noinline]] detail::Queued enqueue_without_member() noexcept {
    pool::Probe* current = probe();
    if (current == nullptr) return {};
    return {current->account().id(), current->count_queued(nullptr, current->account().clock().now())};
  }

  const ProbeOptions options;
  std::atomic<std::size_t> max_threads;
  std::atomic<pool::Probe*> latest;
  /// No forked child uses it again.
  const std::uint64_t first_id;
};

}  // namespace threadvitals
