// A priority-inheriting mutex that would close a cycle. The kernel answers EDEADLK, and glibc then parks the
// thread for ever on a dummy futex in its own frame, and forgets the mutex.
//
// The kernel's answer proves that the mutex's owner is the thread itself, or one that waits for it through
// other such mutexes. The mutex is looked for beside those others, and among the addresses on the thread's
// stack.
#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>
#include <vector>

#include "observer/waits/glibc/layout.hpp"
#include "observer/waits/glibc/locks.hpp"

namespace threadvitals::waits {
namespace {

/// 0 unless this is a priority-inheriting mutex that is held.
pid_t inheriting_owner(const glibc::Mutex& mutex) {
  const bool inherits = (mutex.kind & ~0x3ff) == 0 && (mutex.kind & glibc::Mutex::inherits_priority) != 0;
  const bool held = is_thread_id(mutex.owner) && static_cast<int>(mutex.lock & FUTEX_TID_MASK) == mutex.owner;
  return inherits && held ? mutex.owner : 0;
}

/// The threads that wait for a parked one, directly or not.
struct Behind {
  /// By their ids in their process: through how many mutexes. The parked thread itself is there, at 0.
  std::map<pid_t, int> distances;
  std::vector<std::uint64_t> mutexes;
};

Behind threads_behind(const FutexWait& parked) {
  std::multimap<pid_t, std::pair<pid_t, std::uint64_t>> waiters_for;
  for (const source::Sample* sample : parked.scene->samples) {
    const auto wait = sample->call ? FutexWait::of(parked.memory, *sample->call) : std::nullopt;
    const auto mutex = wait && wait->operation == FUTEX_LOCK_PI
                           ? parked.memory.read_value<glibc::Mutex>(wait->word)
                           : std::nullopt;
    if (mutex) waiters_for.insert({inheriting_owner(*mutex), {sample->thread.namespace_id, wait->word}});
  }
  Behind behind{{{parked.sample->thread.namespace_id, 0}}};
  for (std::vector<pid_t> pending{parked.sample->thread.namespace_id}; !pending.empty();) {
    const pid_t owner = pending.back();
    pending.pop_back();
    while (const auto entry = waiters_for.extract(owner)) {
      const auto [waiter, mutex] = entry.mapped();
      behind.distances[waiter] = behind.distances[owner] + 1;
      if (std::ranges::count(behind.mutexes, mutex) == 0) behind.mutexes.push_back(mutex);
      pending.push_back(waiter);
    }
  }
  return behind;
}

/// The likeliest of the mutexes within a page or so of `places` that a thread of `behind` holds.
std::optional<LockWait> mutex_near(const source::Memory& memory, const std::vector<std::uint64_t>& places,
                                   const Behind& behind) {
  constexpr std::uint64_t page = 4096;
  std::optional<LockWait> best;
  std::tuple<bool, int> best_rank;
  std::vector<std::byte> bytes(page + sizeof(glibc::Mutex));
  for (const std::uint64_t place : places) {
    for (const std::uint64_t start :
         {place / page * page - page, place / page * page, place / page * page + page}) {
      const std::size_t size = memory.read(start, bytes);
      for (std::size_t at = 0; at + sizeof(glibc::Mutex) <= size; at += 8) {
        glibc::Mutex mutex{};
        std::memcpy(&mutex, &bytes[at], sizeof mutex);
        const auto distance = behind.distances.find(inheriting_owner(mutex));
        if (distance == behind.distances.end()) continue;
        // The kernel marks a mutex as waited for before it finds the cycle.
        const bool marked_for_nobody =
            (mutex.lock & FUTEX_WAITERS) != 0 && std::ranges::count(behind.mutexes, start + at) == 0;
        const std::tuple rank(marked_for_nobody, distance->second);
        if (best && rank <= best_rank) continue;
        best =
            LockWait{.address = start + at, .owner = distance->first, .evidence = LockWait::Evidence::layout};
        best_rank = rank;
      }
    }
  }
  return best;
}

}  // namespace

std::optional<LockWait> read_refused_mutex(const FutexWait& wait) {
  if (wait.operation == FUTEX_LOCK_PI || wait.value != 0 || wait.library_frames >= wait.frames.size()) {
    return std::nullopt;
  }
  const std::uint64_t begin = wait.frames.front().stack_pointer;
  const std::uint64_t end = wait.frames[wait.library_frames].stack_pointer;
  if (wait.word < begin || wait.word >= end || end - begin > 1024) return std::nullopt;
  if (!wait.library_is_separate && !wait.under("pthread_mutex_")) return std::nullopt;

  LockWait unnamed{.address = wait.word, .name = "a priority-inheriting mutex"};
  if (!wait.scene->has_all_threads) return unnamed;
  const Behind behind = threads_behind(wait);
  std::vector<std::uint64_t> places = stack_words(wait.memory, begin, end + 128);
  places.insert(places.end(), behind.mutexes.begin(), behind.mutexes.end());
  const auto farthest = std::ranges::max_element(behind.distances, {}, &std::pair<const pid_t, int>::second);
  // That it holds a mutex which others wait for does not make that the one that it wanted.
  auto found = mutex_near(wait.memory, places, behind);
  if (found && (farthest->second == 0 || std::ranges::count(behind.mutexes, found->address) == 0 ||
                found->owner == farthest->first))
    return found;
  if (farthest->second == 0) return unnamed;
  unnamed.owner = farthest->first;
  unnamed.evidence = LockWait::Evidence::layout;
  return unnamed;
}

}  // namespace threadvitals::waits
