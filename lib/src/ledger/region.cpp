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

/// A core dump writes out every page of shared memory, used or not, which would add some 50 MB to each. So
/// the ledger is left out of core dumps, but for the parts that are passed here.
void keep_in_core_dumps(const void* start, std::size_t size) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t into_page = address % static_cast<std::uintptr_t>(::getpagesize());
  ::madvise(reinterpret_cast<void*>(address - into_page), into_page + size, MADV_DODUMP);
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

  void* memory = ::mmap(nullptr, sizeof(Layout), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  layout_ = static_cast<Layout*>(memory);
  map_empty_ledger();
}

void Region::map_empty_ledger() noexcept {
  constexpr int access = PROT_READ | PROT_WRITE;
  descriptor_ = make_sealed_memfd();
  struct stat status {};
  if (descriptor_ >= 0 && ::fstat(descriptor_, &status) == 0 &&
      ::mmap(layout_, sizeof(Layout), access, MAP_SHARED | MAP_FIXED, descriptor_, 0) != MAP_FAILED) {
    device_ = status.st_dev;
    inode_ = status.st_ino;
    sharing_error_ = 0;
  } else {
    sharing_error_ = errno;
    if (descriptor_ >= 0) ::close(descriptor_);
    descriptor_ = -1;
    // This replaces a mapping of the same size, and reserves nothing.
    (void)::mmap(layout_, sizeof(Layout), access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1,
                 0);
  }
  ::madvise(layout_, sizeof(Layout), MADV_DONTDUMP);
  Header& header = layout_->header;
  keep_in_core_dumps(&header, sizeof header);
  header.version.set(format_version);
  header.clock.set(static_cast<std::uint64_t>(clock_.kind));
  header.ticks_per_second.set(clock_.ticks_per_second);
  header.process_id.set(::getpid());
  header.is_private.set(descriptor_ < 0 ? 1 : 0);
  header.magic.set(format_magic);
}

void Region::reset_in_child() noexcept {
  const Uncancellable uncancellable;
  const int saved_errno = errno;
  // A daemon may have closed our descriptor, and have another file under its number by now.
  if (struct stat status{};
      ::fstat(descriptor_, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_) {
    ::close(descriptor_);
  }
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
    } else if (free.used < Size) {
      constexpr std::size_t step = std::size_t{64} * 1024 / sizeof(Record);
      if (free.used % step == 0)
        keep_in_core_dumps(&records[free.used], std::min(step, Size - free.used) * sizeof(Record));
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
