#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>

#include "ledger/layout.hpp"
#include "ledger/region.hpp"

namespace threadvitals::ledger {

/// The kinds of task that one pool has run, each with its record. Any thread may call any member.
class Kinds {
 public:
  Kinds(Region& region, PoolRecord& pool) : region_(region), last_link_(&pool.first_kind) {}
  Kinds(const Kinds&) = delete;
  Kinds& operator=(const Kinds&) = delete;
  ~Kinds();

  /// The record for a name of at most `max_label_bytes`. Only a kind's first task takes a lock.
  /// Null if memory is short.
  KindRecord* find_or_add(std::string_view name) noexcept {
    KindRecord* known = find(name);
    return known != nullptr ? known : add(name);
  }

  void observe(Histogram& histogram, std::uint64_t from, std::uint64_t to) const noexcept {
    const std::uint64_t ticks = ticks_between(from, to);
    histogram.sum.add_real(ticks);
    histogram.counts[region_.buckets().of(ticks)].add();
  }

 private:
  KindRecord* find(std::string_view name) const noexcept;
  /// Returns the record of the other kinds once there is no room for more.
  KindRecord* add(std::string_view name) noexcept;

  Region& region_;
  /// The first `count_` are set, and never change.
  std::array<KindRecord*, max_pool_kinds + 1> records_{};
  std::atomic<std::size_t> count_{0};

  /// Held while a kind is added.
  std::mutex mutex_;
  Word* last_link_;
};

}  // namespace threadvitals::ledger
