#include <threadvitals/detail/schedule_awaiter.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <threadvitals/task_context.hpp>
#include <threadvitals/thread_pool.hpp>

#include "core/pool/executor.hpp"
#include "core/pool/live_pools.hpp"
#include "core/reporting/thread_context.hpp"

namespace threadvitals::detail {
namespace {

/// One call of `await_suspend`. Once a pool has the task, another thread may resume the coroutine and destroy
/// the awaiter, so what the call needs afterwards lies here, on its own stack.
struct Suspension {
  /// Each thread takes a range of ids at a time, so that threads do not contend for the count.
  static std::uint64_t new_id() noexcept {
    constexpr std::uint64_t range = 1 << 16;
    static std::atomic<std::uint64_t> taken{0};
    static thread_local std::uint64_t next = 0;
    if (next % range == 0) next = taken.fetch_add(range, std::memory_order_relaxed);
    return next++;
  }
  static inline thread_local Suspension* innermost = nullptr;

  Suspension() = default;
  Suspension(const Suspension&) = delete;
  Suspension& operator=(const Suspension&) = delete;
  ~Suspension() { innermost = outer; }

  const std::uint64_t id = new_id();
  Suspension* const outer = std::exchange(innermost, this);
  /// The task was run or destroyed within the call, so the coroutine goes on from there.
  bool settled = false;
};

/// The task that resumes a coroutine: exactly once, and with an error if it is destroyed unrun.
class Resumption {
 public:
  Resumption(std::coroutine_handle<> coroutine, std::exception_ptr& error, std::uint64_t suspension,
             std::uint64_t pool_id)
      : coroutine_(coroutine), error_(&error), suspension_(suspension), pool_id_(pool_id) {}
  Resumption(Resumption&& other) noexcept
      : coroutine_(std::exchange(other.coroutine_, nullptr)),
        error_(other.error_),
        suspension_(other.suspension_),
        pool_id_(other.pool_id_),
        context_(std::move(other.context_)) {}
  ~Resumption() {
    if (!coroutine_) return;
    *error_ = rejection();
    // This thread may be in the middle of another request, such as the one that evicted the task.
    pool::KeptLabels outer_labels;
    const ContextScope scope(context_);
    (*this)();
  }

  void operator()() {
    const std::coroutine_handle<> coroutine = std::exchange(coroutine_, nullptr);
    // Resuming from within the call would deepen the stack with every hop that is refused.
    if (Suspension* call = Suspension::innermost; call != nullptr && call->id == suspension_) {
      call->settled = true;
    } else {
      coroutine.resume();
    }
  }

 private:
  std::exception_ptr rejection() const noexcept try {
    const auto executor = pool::live_pool(pool_id_);
    const bool open = executor && executor->is_open();
    const std::string name = executor ? " Thread Name: " + executor->account().name() + "." : "";
    return std::make_exception_ptr(
        Rejected(open ? Rejected::Reason::exhausted : Rejected::Reason::shutdown,
                 (open ? "Thread pool is EXHAUSTED!" : "Thread pool is shut down!") + name +
                     " The task that would have resumed this coroutine was dropped"));
  } catch (const std::bad_alloc&) {
    return std::current_exception();
  }

  std::coroutine_handle<> coroutine_;
  std::exception_ptr* error_;
  std::uint64_t suspension_;
  /// Not a reference to the pool, for whose count all threads would contend.
  std::uint64_t pool_id_;
  ContextRef context_ = ContextRef::current();
};

}  // namespace

bool ScheduleAwaiter::await_suspend(std::coroutine_handle<> coroutine) {
  Suspension call;
  std::optional<ContextScope> given;
  if (context_.text != nullptr) given.emplace(context_);
  std::exception_ptr thrown;
  try {
    pool_->execute_with({.priority = priority_}, Task(label_, Resumption(coroutine, error_, call.id,
                                                                         pool_->executor_->account().id())));
  } catch (...) {
    thrown = std::current_exception();
    if (!thrown) throw;
  }
  // Even if `on_rejected` threw, it has kept the task, which will resume the coroutine.
  if (!call.settled) return true;
  if (thrown) error_ = std::move(thrown);
  return false;
}

}  // namespace threadvitals::detail
