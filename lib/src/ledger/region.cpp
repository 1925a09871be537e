#include "ledger/region.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <new>

#include "ledger/uncancellable.hpp"

namespace threadvitals::ledger {
namespace {

/// Returns -1 with errno set if there can be none.
int make_sealed_memfd() noexcept {
  // Growing a file past this limit would kill the host with SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Layout)) {
    errno = EFBIG;
    return -1;
  }
  int descriptor = ::memfd_create(memfd_name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor >= 0 && descriptor <= STDERR_FILENO) {
    // The host has closed a standard stream, and what it prints must not land in the ledger.
    const int low = descriptor;
    descriptor = ::fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(low);
  }
  if (descriptor >= 0 && (::ftruncate(descriptor, sizeof(Layout)) != 0 ||
                          ::fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)) {
    ::close(descriptor);
    return -1;
  }
  return descriptor;
}

/// Addresses for the whole ledger, which read as zeroes and take no memory, even under `mlockall`.
void* reserve_addresses() {
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  const auto page_size = static_cast<std::size_t>(::getpagesize());
  void* page = ::mmap(nullptr, page_size, PROT_READ, flags, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  // Under MCL_FUTURE a new mapping counts against the limit on locked memory, but an unlocked one that grows
  // does not. The kernel refuses this advice for a locked page.
  if (::madvise(page, page_size, MADV_DONTNEED) != 0) ::munlock(page, page_size);
  void* all = ::mremap(page, page_size, sizeof(Layout), MREMAP_MAYMOVE);
  if (all != MAP_FAILED) return all;
  ::munmap(page, page_size);
  throw std::bad_alloc();
}

template <class Record, std::size_t Size>
bool holds(const Record (&records)[Size], const Record* record) {
  return std::less_equal<>()(records, record) && std::less<>()(record, records + Size);
}

}  // namespace

// Registered as the library loads, so that a host's own handlers may make and destroy pools: ours
// lock last before a fork, and run first after it. The constructor's priority keeps that true where core is
// linked statically.
void Region::register_fork_handlers() {
  ::pthread_atfork([] { mutex_.lock(); }, [] { mutex_.unlock(); },
                   [] {
                     ++generation_;
                     if (instance_ != nullptr) instance_->reset_in_child();
                     mutex_.unlock();
                   });
}

Region& Region::instance() {
  // Unlike the guard of a local static, call_once starts over in a child that was forked during the
  // initialisation.
  static std::once_flag once;
  std::call_once(once, [] {
    if (instance_ != nullptr) return;
    auto* region = new Region;
    {
      const std::lock_guard lock(mutex_);
      instance_ = region;
    }
    const auto mark_exit = [] { instance_->layout_->header.exited.set(1); };
    std::atexit(mark_exit);
    std::at_quick_exit(mark_exit);
  });
  return *instance_;
}

Region::Region() {
  const Uncancellable uncancellable;
  clock_ = Clock::calibrated();
  buckets_ = Buckets(clock_);

  layout_ = static_cast<Layout*>(reserve_addresses());
  if (map_empty_ledger()) return;
  ::munmap(layout_, sizeof(Layout));
  throw std::bad_alloc();
}

bool Region::owns_descriptor() const noexcept {
  struct stat status {};
  return ::fstat(descriptor_, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

bool Region::map_chunk(std::size_t index) noexcept {
  constexpr int access = PROT_READ | PROT_WRITE;
  const std::size_t offset = index * chunk_size;
  const std::size_t size = std::min(chunk_size, sizeof(Layout) - offset);
  std::byte* const place = reinterpret_cast<std::byte*>(layout_) + offset;
  if (descriptor_ < 0)
    return ::mmap(place, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  // Asked again afterwards, because the host may close the descriptor and open a file at any moment.
  if (owns_descriptor() &&
      ::mmap(place, size, access, MAP_SHARED | MAP_FIXED, descriptor_, static_cast<off_t>(offset)) !=
          MAP_FAILED &&
      owns_descriptor())
    return true;

  // A daemon has closed it. A second, longer mapping of the chunk before still leads to the file.
  if (index == 0 || !mapped_[index - 1]) return false;
  void* both = ::mremap(place - chunk_size, 0, chunk_size + size, MREMAP_MAYMOVE);
  if (both == MAP_FAILED) return false;
  const bool moved = ::mremap(static_cast<std::byte*>(both) + chunk_size, size, size,
                              MREMAP_MAYMOVE | MREMAP_FIXED, place) != MAP_FAILED;
  ::munmap(both, chunk_size + (moved ? 0 : size));
  return moved;
}

bool Region::map_part(const void* start, std::size_t size) noexcept {
  const std::size_t offset =
      static_cast<const std::byte*>(start) - reinterpret_cast<const std::byte*>(layout_);
  for (std::size_t index = offset / chunk_size; index * chunk_size < offset + size; ++index) {
    if (!mapped_[index] && !map_chunk(index)) return false;
    mapped_[index] = true;
  }
  return true;
}

bool Region::map_first_chunks() noexcept {
  mapped_.reset();
  // A core dump writes out every page of shared memory, used or not, and has no use for the events.
  ::madvise(layout_, sizeof(Layout), MADV_DONTDUMP);
  if (!map_part(layout_, offsetof(Layout, pools) + 1)) return false;
  ::madvise(reinterpret_cast<std::byte*>(layout_) + chunk_size,
            (offsetof(Layout, pools) / chunk_size - 1) * chunk_size, MADV_DONTDUMP);
  return map_part(layout_->workers, 1) && map_part(layout_->key_tables, 1) && map_part(layout_->kinds, 1);
}

bool Region::map_empty_ledger() noexcept {
  descriptor_ = make_sealed_memfd();
  struct stat status {};
  const bool has_file = descriptor_ >= 0 && ::fstat(descriptor_, &status) == 0;
  device_ = status.st_dev;
  inode_ = status.st_ino;
  sharing_error_ = has_file && map_first_chunks() ? 0 : errno;
  if (sharing_error_ != 0) {
    if (descriptor_ >= 0) ::close(descriptor_);
    descriptor_ = -1;
    if (!map_first_chunks()) return false;
  }
  Header& header = layout_->header;
  header.version.set(format_version);
  header.clock.set(static_cast<std::uint64_t>(clock_.kind));
  header.ticks_per_second.set(clock_.ticks_per_second);
  header.process_id.set(::getpid());
  header.is_private.set(descriptor_ < 0 ? 1 : 0);
  header.magic.set(format_magic);
  return true;
}

void Region::reset_in_child() noexcept {
  const Uncancellable uncancellable;
  const int saved_errno = errno;
  // A daemon may have closed our descriptor, and have another file under its number by now.
  if (owns_descriptor()) ::close(descriptor_);
  // Drops the parent's chunks. The child's first ones need no more memory than those did.
  (void)::mmap(layout_, sizeof(Layout), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED,
               -1, 0);
  map_empty_ledger();
  // Abandons the parent's names: freeing them would copy their pages for nothing.
  new (&names_) std::set<std::string>;
  free_pools_.used = free_pools_.first = 0;
  free_workers_.used = free_workers_.first = 0;
  free_key_tables_.used = free_key_tables_.first = 0;
  free_kinds_.used = free_kinds_.first = 0;
  errno = saved_errno;
}

template <class Record, std::size_t Size>
Record* Region::take(Record (&records)[Size], FreeList<Size>& free, Word& unlisted) {
  Record* record = nullptr;
  {
    const std::lock_guard lock(mutex_);
    if (free.first != 0) {
      record = &records[free.first - 1];
      free.first = free.links[free.first - 1];
    } else if (free.used < Size && map_part(&records[free.used], sizeof(Record))) {
      record = &records[free.used++];
    }
    layout_->header.pools_used.set(free_pools_.used);
  }
  if (record == nullptr) {
    record = new Record;
    unlisted.add();
  }
  for (Word& word : words_of(*record)) word.set(0);
  return record;
}

template <class Record, std::size_t Size>
void Region::give_back(Record* record, Record (&records)[Size], FreeList<Size>& free,
                       Word& unlisted) noexcept {
  if (!holds(records, record)) {
    delete record;
    unlisted.add(none);
    return;
  }
  const std::lock_guard lock(mutex_);
  free.links[record - records] = free.first;
  free.first = static_cast<std::uint32_t>(record - records + 1);
}

PoolRecord* Region::take_pool() { return take(layout_->pools, free_pools_, layout_->header.unlisted_pools); }

WorkerRecord* Region::take_worker() {
  return take(layout_->workers, free_workers_, layout_->header.unlisted_workers);
}

void Region::give_back(PoolRecord* record) noexcept {
  give_back(record, layout_->pools, free_pools_, layout_->header.unlisted_pools);
}

void Region::give_back(WorkerRecord* record) noexcept {
  give_back(record, layout_->workers, free_workers_, layout_->header.unlisted_workers);
}

std::uint64_t Region::link_to(const WorkerRecord* record) const noexcept {
  return holds(layout_->workers, record) ? record - layout_->workers + 1 : 0;
}

KeyTable* Region::take_key_table() {
  return take(layout_->key_tables, free_key_tables_, layout_->header.unlisted_key_tables);
}

void Region::give_back(KeyTable* record) noexcept {
  give_back(record, layout_->key_tables, free_key_tables_, layout_->header.unlisted_key_tables);
}

std::uint64_t Region::link_to(const KeyTable* record) const noexcept {
  return holds(layout_->key_tables, record) ? record - layout_->key_tables + 1 : 0;
}

KindRecord* Region::take_kind() { return take(layout_->kinds, free_kinds_, layout_->header.unlisted_kinds); }

void Region::give_back(KindRecord* record) noexcept {
  give_back(record, layout_->kinds, free_kinds_, layout_->header.unlisted_kinds);
}

std::uint64_t Region::link_to(const KindRecord* record) const noexcept {
  return holds(layout_->kinds, record) ? record - layout_->kinds + 1 : 0;
}

std::string Region::take_name(std::string_view wanted) {
  for (std::size_t suffix = 1;; ++suffix) {
    std::string name(wanted);
    if (suffix > 1) name += '-' + std::to_string(suffix);
    std::set<std::string> candidate{name};
    const std::lock_guard lock(mutex_);
    names_.merge(candidate);
    if (candidate.empty()) return name;
  }
}

void Region::give_back_name(const std::string& name) noexcept {
  decltype(names_)::node_type freed_after_unlock;
  const std::lock_guard lock(mutex_);
  freed_after_unlock = names_.extract(name);
}

template <std::size_t Size>
void Region::append(EventRing<Size>& ring, const std::vector<Word>& words) {
  {
    const std::lock_guard lock(mutex_);
    std::uint64_t end = ring.end.get();
    std::uint64_t oldest = ring.oldest.get();
    while (oldest < end && end + 1 + words.size() - oldest > Size)
      oldest += 1 + ring.words[oldest % Size].get();
    ring.oldest.set(oldest);
    ring.words[end++ % Size].set(words.size());
    for (const Word& word : words) ring.words[end++ % Size].set(word.bits);
    ring.end.set(end);
    layout_->header.events_posted.bump();
  }
  ::syscall(SYS_futex, &layout_->header.events_posted, FUTEX_WAKE, INT_MAX);
}

void Region::post(const ExhaustionEvent& event) { append(layout_->exhaustions, encode(event)); }

void Region::post(const DeathEvent& event) { append(layout_->deaths, encode(event)); }

}  // namespace threadvitals::ledger
