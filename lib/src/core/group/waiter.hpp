#pragma once

#include "core/group/group_lock.hpp"
#include "core/group/intrusive_list.hpp"

namespace threadvitals::pool {

/// A caller that waits under the group's lock. It is in its list for as long as it exists. `Awaited` says
/// what it waits for, to whoever decides whom to wake.
template <class Awaited>
struct Waiter {
  using List = IntrusiveList<Waiter>;

  explicit Waiter(List& waiters, Awaited what = {}) noexcept : list(waiters), awaited(what) {
    list.push_back(*this);
  }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { list.remove(*this); }

  List& list;
  const Awaited awaited;
  Waiter* next = nullptr;
  Waiter* previous = nullptr;
  GroupLock::Sleeper sleeper;
};

/// For a list whose waiters all wait for the same thing.
struct SameEvent {};

template <class Awaited>
void wake_all(GroupLock& lock, const IntrusiveList<Waiter<Awaited>>& waiters) noexcept {
  for (auto* waiter = waiters.front(); waiter != nullptr; waiter = waiter->next) lock.wake(waiter->sleeper);
}

}  // namespace threadvitals::pool
