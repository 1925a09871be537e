// What `PoolProbe::wrap` returns. Not for applications to name.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <threadvitals/detail/export.h>

namespace threadvitals::pool {
class Member;
}

namespace threadvitals::detail {

/// A task that has begun.
struct Span {
  /// Null if it is not being counted.
  pool::Member* member = nullptr;
  std::uint64_t started_at = 0;
  /// How far its thread was unwinding already: exceptions in flight, and whether it was exiting.
  int exceptions = 0;
  bool exiting = false;
  /// The worker shows this task's label, as it is not nested in another.
  bool outermost = false;
};

/// How many threads may call or copy one wrapped function at a time. With one, no locked instruction is
/// needed.
enum class Callers : bool { any, one };

/// A place in a probe's queue. It names the probe by id, so that it can outlive it with no shared count,
/// and allocates only when it is copied or has a label of more than 40 bytes.
class THREADVITALS_EXPORT Ticket {
 public:
  Ticket(std::uint64_t probe, std::string_view label, std::uint64_t queued_at)
      : probe_(probe), queued_at_(queued_at) {
    if (!label.empty()) set_label(label);
  }
  Ticket(const Ticket& other);
  Ticket(Ticket&& other) noexcept : probe_(other.probe_), queued_at_(other.queued_at_) {
    if (other.label_.size != 0) {
      label_ = other.label_;
      other.label_.size = 0;
    }
    place_.store(other.place_.load(std::memory_order_relaxed), std::memory_order_relaxed);
    other.place_.store(used, std::memory_order_relaxed);
  }
  Ticket& operator=(Ticket other) noexcept;
  /// Makes it a waiting task, once the probe has counted one.
  void enqueue(std::uint64_t now) noexcept {
    queued_at_ = now;
    place_.store(waiting, std::memory_order_relaxed);
  }
  ~Ticket() {
    if (place_.load(std::memory_order_relaxed) != used || label_.size > sizeof label_.text) release();
  }

 private:
  friend class Call;
  struct SharedPlace;
  struct Label {
    std::uint32_t size = 0;
    union {
      char text[40];
      char* spilled;
    };
  };
  /// Any other value of `place_` points to a `SharedPlace`.
  static constexpr std::uintptr_t used = 0;
  static constexpr std::uintptr_t waiting = 1;

  void set_label(std::string_view label);
  std::string_view label() const noexcept {
    return {label_.size > sizeof label_.text ? label_.spilled : label_.text, label_.size};
  }
  /// True for the one call, among all copies, that takes the task out of the queue.
  bool use(Callers callers) const noexcept {
    if (callers == Callers::one && place_.load(std::memory_order_relaxed) == waiting) {
      place_.store(used, std::memory_order_relaxed);
      return true;
    }
    std::uintptr_t place = waiting;
    return place_.compare_exchange_strong(place, used) || (place != used && use_shared(place));
  }
  static bool use_shared(std::uintptr_t place) noexcept;
  void release() noexcept;

  /// A pool moves a ticket just after it is written, and a load that spans two fresh stores stalls. So the
  /// atomic lies between the plain words, which keeps a compiler from copying them as one.
  std::uint64_t probe_;
  mutable std::atomic<std::uintptr_t> place_{used};
  std::uint64_t queued_at_;
  Label label_;
};

/// One call of a wrapped function.
class THREADVITALS_EXPORT Call {
 public:
  Call(const Ticket& ticket, Callers callers) noexcept;
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// Whether a worker guard further up the stack would want to name an exception.
  bool guarded() const noexcept { return guarded_; }
  void note(const std::exception& error) const noexcept;

 private:
  Span span_;
  bool guarded_ = false;
};

template <class Function, Callers Concurrency = Callers::any>
class Wrapped {
 public:
  /// `enqueue` makes the ticket in place: moving a fresh one would cost as much as reading the clock.
  template <class Enqueue, class Argument>
  Wrapped(Enqueue enqueue, Argument&& function)
      : ticket_(enqueue()), function_(std::forward<Argument>(function)) {}

  template <class... Arguments>
  std::invoke_result_t<Function&, Arguments...> operator()(Arguments&&... arguments) {
    return run(function_, std::forward<Arguments>(arguments)...);
  }
  template <class... Arguments>
  std::invoke_result_t<const Function&, Arguments...> operator()(Arguments&&... arguments) const {
    return run(function_, std::forward<Arguments>(arguments)...);
  }

 private:
  template <class Callee, class... Arguments>
  std::invoke_result_t<Callee&, Arguments...> run(Callee& callee, Arguments&&... arguments) const {
    const Call call(ticket_, Concurrency);
    // A handler makes the stack unwind even if nobody else catches, which would spoil the host's core dump.
    if (!call.guarded()) return std::invoke(callee, std::forward<Arguments>(arguments)...);
    try {
      return std::invoke(callee, std::forward<Arguments>(arguments)...);
    } catch (const std::exception& error) {
      call.note(error);
      throw;
    }
  }

  Ticket ticket_;
  Function function_;
};

}  // namespace threadvitals::detail
