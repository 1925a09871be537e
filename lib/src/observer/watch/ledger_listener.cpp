#include "observer/watch/ledger_listener.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "observer/base/own_thread.hpp"

namespace threadvitals::watch {
namespace {

/// `futex_waitv` and its argument, which older headers lack. It has one number on every architecture.
constexpr long futex_waitv_number = 449;
constexpr std::size_t most_futexes = 128;
struct AwaitedFutex {
  static constexpr std::uint32_t has_32_bits = 2;

  std::uint64_t value = 0;
  const std::uint32_t* address = nullptr;
  std::uint32_t flags = has_32_bits;
  std::uint32_t reserved = 0;
};

bool has_futex_waitv() {
  return ::syscall(futex_waitv_number, nullptr, 0, 0, nullptr, 0) < 0 && errno == EINVAL;
}

std::uint32_t events_posted(const snapshot::PoolSource& ledger) {
  return __atomic_load_n(ledger.event_futex(), __ATOMIC_ACQUIRE);
}

}  // namespace

LedgerListener::~LedgerListener() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    for (Sleeper& sleeper : sleepers_) notify(sleeper);
  }
  for (Sleeper& sleeper : sleepers_) sleeper.thread.join();
}

void LedgerListener::notify(Sleeper& sleeper) {
  ++sleeper.changes;
  ::syscall(SYS_futex, &sleeper.changes, FUTEX_WAKE, 1);
}

bool LedgerListener::add(const Scheduler::Job& job, std::shared_ptr<snapshot::PoolSource> ledger) try {
  if (ledger->event_futex() == nullptr || !has_futex_waitv()) return false;
  const std::lock_guard lock(mutex_);
  auto sleeper = std::ranges::find_if(
      sleepers_, [](const Sleeper& one) { return one.ledgers.size() + 1 < most_futexes; });
  if (sleeper == sleepers_.end()) {
    std::list<Sleeper> added(1);
    sleeper = added.begin();
    sleeper->thread = base::start_own_thread("tv-ledgers", [this, sleeper] { listen(*sleeper); });
    sleepers_.splice(sleepers_.end(), added);
  }
  const std::uint32_t seen = events_posted(*ledger);
  sleeper->ledgers.push_back({&job, std::move(ledger), seen});
  notify(*sleeper);
  return true;
} catch (const std::exception&) {
  return false;
}

void LedgerListener::remove(const Scheduler::Job& job) noexcept {
  const std::lock_guard lock(mutex_);
  for (Sleeper& sleeper : sleepers_) {
    if (std::erase_if(sleeper.ledgers, [&](const Ledger& one) { return one.job == &job; }) > 0)
      notify(sleeper);
  }
}

void LedgerListener::listen(Sleeper& sleeper) {
  std::array<AwaitedFutex, most_futexes> futexes;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    std::size_t count = 0;
    futexes[count++] = {sleeper.changes, &sleeper.changes};
    for (Ledger& ledger : sleeper.ledgers) {
      const std::uint32_t posted = events_posted(*ledger.source);
      if (std::exchange(ledger.seen, posted) != posted) scheduler_.wake(*ledger.job);
      futexes[count++] = {posted, ledger.source->event_futex()};
    }
    lock.unlock();
    // If a ledger is removed and unmapped just now, this fails, and the next round leaves it out.
    if (::syscall(futex_waitv_number, futexes.data(), count, 0, nullptr, 0) < 0 && errno != EAGAIN)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
  }
}

}  // namespace threadvitals::watch
