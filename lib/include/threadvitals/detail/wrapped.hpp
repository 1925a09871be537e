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
#include <threadvitals/detail/context_ref.hpp>
#include <threadvitals/detail/task_label.hpp>

namespace threadvitals::ledger {
struct KindRecord;
}

namespace threadvitals::pool {
class ProbeThread;
}

namespace threadvitals::detail {

/// A task that has begun.
struct RunningTask {
  /// Null if it is not being counted.
  pool::ProbeThread* thread = nullptr;
  std::uint64_t started_at = 0;
  /// How far its thread was unwinding already: exceptions in flight, and whether it was exiting.
  int exceptions = 0;
  bool exiting = false;
  bool long_lived = false;
  /// Whether the worker was exempt from `stuck_after` just before this task began inside another.
  bool was_exempt = false;
  /// How many tasks its thread was running already. If none, the worker shows this task's label.
  std::uint32_t outer_tasks = 0;
  /// Null unless it has a kind.
  ledger::KindRecord* kind = nullptr;
};

/// How many threads may call or copy one wrapped function at a time. With one, no locked instruction is
/// needed.
enum class Callers : bool { any, one };

/// A task that has just been given to a probe.
struct Queued {
  std::uint64_t probe;
  /// 0 if it could not be counted.
  std::uint64_t at;
};

/// A place in a probe's queue. It names the probe by id, so that it can outlive it with no shared count,
/// and allocates only when it is copied.
class THREADVITALS_EXPORT Ticket {
 public:
  explicit Ticket(Queued task) noexcept
      : probe_(task.probe), place_(task.at != 0 ? waiting : used), queued_at_(task.at) {}
  Ticket(const Ticket& other);
  Ticket(Ticket&& other) noexcept
      : probe_(other.probe_),
        place_(other.place_.load(std::memory_order_relaxed)),
        queued_at_(other.queued_at_) {
    other.place_.store(used, std::memory_order_relaxed);
  }
  Ticket& operator=(Ticket other) noexcept;
  ~Ticket() {
    if (place_.load(std::memory_order_relaxed) != used) release();
  }

 private:
  friend class Call;
  struct SharedPlace;
  /// Any other value of `place_` points to a `SharedPlace`.
  static constexpr std::uintptr_t used = 0;
  static constexpr std::uintptr_t waiting = 1;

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
};

/// One call of a wrapped function.
class THREADVITALS_EXPORT Call {
 public:
  Call(const Ticket& ticket, Callers callers, const ContextRef& context, std::string_view label) noexcept;
  Call(const Ticket& ticket, Callers callers, const ContextRef& context, NoLabel label) noexcept;
  Call(const Ticket& ticket, Callers callers, const ContextRef& context, const LabelAndKind& texts) noexcept;
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// Whether a worker guard further up the stack would want to name an exception.
  bool guarded() const noexcept { return guarded_; }
  void note(const std::exception& error) const noexcept;

 private:
  void begin(const Ticket& ticket, Callers callers, const ContextRef& context, std::string_view label,
             std::string_view kind = {}) noexcept;

  RunningTask task_;
  SavedContext outer_context_;
  bool guarded_ = false;
};

/// `Label` is `NoLabel`, `CopiedLabel`, `SharedLabel` or `LabelAndKind`.
template <class Function, class Label = CopiedLabel, Callers Concurrency = Callers::any>
class Wrapped {
 public:
  /// The label is made in place, as moving a fresh one would cost as much as reading the clock.
  /// `enqueue` comes after it, so that a label that throws counts no task.
  template <class Text, class Enqueue, class Argument>
  Wrapped(const Text& label, Enqueue enqueue, Argument&& function)
      : label_(label), ticket_(enqueue()), function_(std::forward<Argument>(function)) {}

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
    const Call call(ticket_, Concurrency, context_, label_);
#if defined(__cpp_exceptions)
    // A handler makes the stack unwind even if nobody else catches, which would spoil the host's core dump.
    if (call.guarded()) try {
        return std::invoke(callee, std::forward<Arguments>(arguments)...);
      } catch (const std::exception& error) {
        call.note(error);
        throw;
      }
#endif
    return std::invoke(callee, std::forward<Arguments>(arguments)...);
  }

  [[no_unique_address]] Label label_;
  Ticket ticket_;
  ContextRef context_ = ContextRef::current();
  Function function_;
};

}  // namespace threadvitals::detail
