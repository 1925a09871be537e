// A bounded queue for many producers and consumers, where a producer can wait until its item is taken.
//
//   tv::TransferQueue<Job> jobs(64);
//   std::jthread consumer([&] { while (auto job = jobs.take()) job->run(); });
//   jobs.put(routine);                                                 // waits only for room
//   if (!jobs.try_transfer_for(std::move(urgent), 50ms)) urgent.run();  // nobody came: it is still ours
//   jobs.close();
#pragma once

#include <threadvitals/detail/needs_cpp20.hpp>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

namespace threadvitals {

/// First in, first out, across puts and transfers. Any thread may call any member.
///
/// A `T` that is refused, because time ran out or the queue is closed, has not been moved from. An item
/// that is being transferred stays with its producer until it is taken, so it needs no room.
template <class T>
class TransferQueue {
 public:
  using Timeout = std::chrono::duration<double>;

  /// With a capacity of 0, every put is a transfer.
  explicit TransferQueue(std::size_t capacity) : capacity_(capacity) {}

  /// These wait for room: for good, not at all, or for a time.
  template <std::convertible_to<T> Item = T>
  bool put(Item&& item) {
    return send(std::forward<Item>(item), capacity_ == 0, std::nullopt);
  }
  template <std::convertible_to<T> Item = T>
  bool try_put(Item&& item) {
    return send(std::forward<Item>(item), capacity_ == 0, Timeout());
  }
  template <std::convertible_to<T> Item = T>
  bool try_put_for(Item&& item, Timeout timeout) {
    return send(std::forward<Item>(item), capacity_ == 0, timeout);
  }

  /// These are true only once a consumer has the item. `try_transfer` needs one that is waiting already.
  template <std::convertible_to<T> Item = T>
  bool transfer(Item&& item) {
    return send(std::forward<Item>(item), true, std::nullopt);
  }
  template <std::convertible_to<T> Item = T>
  bool try_transfer(Item&& item) {
    return send(std::forward<Item>(item), true, Timeout());
  }
  template <std::convertible_to<T> Item = T>
  bool try_transfer_for(Item&& item, Timeout timeout) {
    return send(std::forward<Item>(item), true, timeout);
  }

  /// `take` returns nothing only when the queue is closed and empty.
  std::optional<T> take() { return receive(std::nullopt); }
  std::optional<T> try_take() { return receive(Timeout()); }
  std::optional<T> try_take_for(Timeout timeout) { return receive(timeout); }

  /// Refuses every producer, those that wait too. What was put can still be taken.
  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (Line* line : {&puts_, &transfers_, &takers_}) {
      while (!line->empty()) release(*line, State::refused);
    }
  }

  /// The items that were put and are not yet taken.
  std::size_t size() const {
    const std::lock_guard lock(mutex_);
    return items_.size();
  }

 private:
  enum class State { waiting, served, refused };

  /// Whoever serves a waiter does the moving, so a waiter that wakes has nothing to compete for.
  struct Waiter {
    T* offered = nullptr;
    std::optional<T>* received = nullptr;
    /// A transfer's turn comes when `taken_` reaches this.
    std::int64_t turn = 0;
    State state = State::waiting;
    std::condition_variable woken{};
  };
  using Line = std::deque<Waiter*>;

  template <class Item>
  bool send(Item&& item, bool until_taken, std::optional<Timeout> timeout) {
    if constexpr (!std::is_same_v<Item, T>) {
      return send<T>(T(std::forward<Item>(item)), until_taken, timeout);
    } else {
      std::unique_lock lock(mutex_);
      if (closed_) return false;
      if (hand_to_taker(item)) return true;
      if (!until_taken && items_.size() < capacity_) {
        items_.push_back(std::forward<Item>(item));
        return true;
      }
      Waiter waiter{.offered = std::addressof(item), .turn = taken_ + std::ssize(items_)};
      return wait(lock, until_taken ? transfers_ : puts_, waiter, timeout);
    }
  }

  std::optional<T> receive(std::optional<Timeout> timeout) {
    std::optional<T> item;
    std::unique_lock lock(mutex_);
    if (!transfers_.empty() && transfers_.front()->turn <= taken_) {
      item.emplace(std::move(*transfers_.front()->offered));
      release(transfers_, State::served);
    } else if (!items_.empty()) {
      // The waiting put goes in first: should that throw, nothing has been taken out.
      if (!puts_.empty() && items_.size() <= capacity_) {
        items_.push_back(std::move(*puts_.front()->offered));
        release(puts_, State::served);
      }
      item.emplace(std::move(items_.front()));
      items_.pop_front();
      ++taken_;
    } else if (!closed_) {
      Waiter waiter{.received = &item};
      try {
        wait(lock, takers_, waiter, timeout);
      } catch (...) {
        // The thread was cancelled just as it was served.
        if (item && !hand_to_taker(*item)) {
          items_.push_front(std::move(*item));
          --taken_;
        }
        throw;
      }
    }
    return item;
  }

  bool hand_to_taker(T& item) {
    if (takers_.empty()) return false;
    takers_.front()->received->emplace(std::move(item));
    release(takers_, State::served);
    return true;
  }

  static void release(Line& line, State state) {
    line.front()->state = state;
    line.front()->woken.notify_one();
    line.pop_front();
  }

  static bool wait(std::unique_lock<std::mutex>& lock, Line& line, Waiter& waiter,
                   std::optional<Timeout> timeout) {
    if (timeout && !(timeout->count() > 0)) return false;
    line.push_back(&waiter);
    const auto leave = [&line](Waiter* leaving) {
      if (leaving->state == State::waiting) line.erase(std::find(line.begin(), line.end(), leaving));
    };
    const std::unique_ptr<Waiter, decltype(leave)> place(&waiter, leave);
    const auto released = [&waiter] { return waiter.state != State::waiting; };
    if (timeout) {
      // A century, so that `hours::max()` does not overflow.
      const Timeout bounded = std::min<Timeout>(*timeout, std::chrono::hours(24 * 365 * 100));
      waiter.woken.wait_for(lock, std::chrono::ceil<std::chrono::nanoseconds>(bounded), released);
    } else {
      waiter.woken.wait(lock, released);
    }
    return waiter.state == State::served;
  }

  const std::size_t capacity_;
  /// Guards what follows. Takers wait only while there is nothing to take, and puts while `items_` is full.
  mutable std::mutex mutex_;
  std::deque<T> items_;
  /// How many have left `items_`.
  std::int64_t taken_ = 0;
  Line puts_;
  Line transfers_;
  Line takers_;
  bool closed_ = false;
};

}  // namespace threadvitals
