#pragma once

#include <sys/types.h>

#include <atomic>
#include <bitset>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "ledger/buckets.hpp"
#include "ledger/clock.hpp"
#include "ledger/event.hpp"
#include "ledger/layout.hpp"

namespace threadvitals::ledger {

/// This process's ledger: its memory, its free records and its event rings.
///
/// Addresses are reserved for all of it, but the file is mapped over them a chunk at a time, as records are
/// first used. So `mlockall` pins, and a core dump holds, only those chunks.
///
/// It is never destroyed, so pools may outlive static destruction. A forked child gets an empty one at
/// the same address, and a new `generation`. Any thread may call any member.
class Region {
 public:
  static Region& instance();

  /// Goes up in each forked child. An object that was made under another generation belongs to an ancestor
  /// process, and must not touch the ledger.
  static std::uint64_t generation() noexcept { return generation_.load(std::memory_order_relaxed); }

  Layout& layout() const { return *layout_; }
  const Clock& clock() const { return clock_; }
  const Buckets& buckets() const { return buckets_; }
  /// The errno value that says why the ledger has no memfd for an agent to find, or 0 if it has one.
  int sharing_error() const { return sharing_error_; }

  /// Zeroed records. When the ledger is full they come from the heap, where no observer sees them.
  PoolRecord* take_pool();
  WorkerRecord* take_worker();
  KeyTable* take_key_table();
  KindRecord* take_kind();
  void give_back(PoolRecord* record) noexcept;
  void give_back(KeyTable* record) noexcept;
  void give_back(WorkerRecord* record) noexcept;
  void give_back(KindRecord* record) noexcept;
  /// The record's index plus one, or 0 if it is on the heap.
  std::uint64_t link_to(const WorkerRecord* record) const noexcept;
  std::uint64_t link_to(const KeyTable* record) const noexcept;
  std::uint64_t link_to(const KindRecord* record) const noexcept;

  std::uint64_t new_pool_id() noexcept { return ++last_pool_id_; }
  /// The name itself, or the name with the lowest free suffix.
  std::string take_name(std::string_view wanted);
  void give_back_name(const std::string& name) noexcept;

  void post(const ExhaustionEvent& event);
  void post(const DeathEvent& event);

 private:
  /// Free records are chained through `links`, outside the ledger.
  template <std::size_t Size>
  struct FreeList {
    std::size_t used = 0;
    std::uint32_t first = 0;
    std::uint32_t links[Size];
  };

  /// A multiple of every page size.
  static constexpr std::size_t chunk_size = std::size_t{64} * 1024;

  Region();
  [[gnu::constructor(101)]] static void register_fork_handlers();
  bool owns_descriptor() const noexcept;
  /// These return false if the kernel refuses the memory.
  bool map_empty_ledger() noexcept;
  bool map_first_chunks() noexcept;
  bool map_part(const void* start, std::size_t size) noexcept;
  bool map_chunk(std::size_t index) noexcept;
  void reset_in_child() noexcept;
  template <class Record, std::size_t Size>
  Record* take(Record (&records)[Size], FreeList<Size>& free, Word& unlisted);
  template <class Record, std::size_t Size>
  void give_back(Record* record, Record (&records)[Size], FreeList<Size>& free, Word& unlisted) noexcept;
  template <std::size_t Size>
  void append(EventRing<Size>& ring, const std::vector<Word>& words);

  static inline std::atomic<std::uint64_t> generation_{0};

  Layout* layout_ = nullptr;
  int descriptor_ = -1;
  int sharing_error_ = 0;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  Clock clock_;
  Buckets buckets_;
  std::atomic<std::uint64_t> last_pool_id_{0};

  /// Guards what follows, and writes to the rings. Held across fork; nothing allocates under it, because
  /// an allocator's own fork handler may have run first.
  static inline std::mutex mutex_;
  static inline Region* instance_ = nullptr;
  std::bitset<sizeof(Layout) / chunk_size + 1> mapped_;
  std::set<std::string> names_;
  FreeList<max_pools> free_pools_;
  FreeList<max_workers> free_workers_;
  FreeList<max_key_tables> free_key_tables_;
  FreeList<max_kinds> free_kinds_;
};

}  // namespace threadvitals::ledger
