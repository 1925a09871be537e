// A labelled piece of work that a pool holds, or hands back.
//
//   for (tv::Task& task : pool.shutdown_now()) {
//     std::cerr << "not run: " << task.label() << '\n';
//     spare_pool.execute(std::move(task));
//   }
#pragma once

#include <threadvitals/detail/needs_cpp20.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <functional>
#include <memory>
#include <new>
#include <stop_token>
#include <string_view>
#include <type_traits>
#include <utility>

#include <threadvitals/detail/export.h>
#include <threadvitals/detail/context_ref.hpp>

namespace threadvitals {

class Task;

namespace ledger {
struct TaskTag;
}

namespace detail {

/// Whoever runs a task.
class Runner {
 public:
  std::stop_token stop_token;
  /// Set by a task with a future, as it starts.
  bool promised = false;

  /// A task with a future calls this once its function has ended, before it makes the future ready.
  virtual void finishing(const std::exception_ptr& /*error*/) {}
  /// A task with a kind calls this as it starts.
  virtual void running_kind(std::string_view /*kind*/) noexcept {}
  virtual ~Runner() = default;
};

/// Marks the functions of ours that take the `Runner` itself.
struct TakesRunner {};

/// A function of ours that has a future.
template <class Function>
concept HasTag = std::derived_from<Function, TakesRunner> && requires(Function& function) {
  function.tag();
};

/// A function of ours that can tell a future why it will never run.
template <class Function>
concept CanAbandon = std::derived_from<Function, TakesRunner> && requires(Function& function) {
  function.abandon(std::exception_ptr());
};

template <class Function>
concept TaskFunction =
    !std::same_as<std::decay_t<Function>, Task> &&
    (std::invocable<std::decay_t<Function>&> || std::invocable<std::decay_t<Function>&, std::stop_token> ||
     std::derived_from<std::decay_t<Function>, TakesRunner>);

/// As std::jthread does, passes the token if the function takes it.
template <class Function>
decltype(auto) call(Function& function, Runner& runner) {
  if constexpr (std::derived_from<Function, TakesRunner>) {
    return function(runner);
  } else if constexpr (std::invocable<Function&, std::stop_token>) {
    return std::invoke(function, std::stop_token(runner.stop_token));
  } else {
    return std::invoke(function);
  }
}

}  // namespace detail

/// Move-only. A function of up to 80 bytes is stored inline, and its label too if both fit in 104.
/// One thread at a time may use a task.
class THREADVITALS_EXPORT Task {
 public:
  /// A longer label is cut, and ends in "...".
  static constexpr std::size_t max_label_size = 120;

  Task() noexcept {}  // NOLINT(modernize-use-equals-default): `Task{}` must not zero the payload

  template <detail::TaskFunction Function>
  Task(std::string_view label, Function&& function) {
    using Stored = std::decay_t<Function>;
    if constexpr (fits_inline<Stored>) {
      store<Stored>(std::forward<Function>(function));
    } else {
      store<Boxed<Stored>>(std::make_unique<Stored>(std::forward<Function>(function)));
    }
    if (!label.empty()) set_label(label);
  }

  Task(Task&& other) noexcept { take(other); }
  Task& operator=(Task&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }
  ~Task() { reset(); }

  /// False once it has run or been moved from.
  explicit operator bool() const noexcept { return operations_ != nullptr; }

  std::string_view label() const noexcept {
    return {label_spilled() ? spilled_label() : payload_ + function_size_, label_size_};
  }

  /// Runs it here, once, with a stop token that never fires. Throws std::bad_function_call if it is empty.
  void operator()();

  /// For pools.
  void run(detail::Runner& runner) {
    if (has_terms()) apply_terms(runner);
    operations_->run(payload_, runner);
  }
  /// For pools, and like the next two not for an empty task. The deadline is on the pool's clock, and 0 is
  /// none. A task that has been refused or handed back keeps its kind and context, unless it gets new ones.
  void set_terms(std::uint64_t deadline, std::string_view kind, detail::ContextRef context);
  bool has_terms() const noexcept { return function_size_ != operations_->size; }
  std::uint64_t deadline() const noexcept { return has_terms() ? terms().deadline : 0; }
  /// For pools: what tells observers where a task with a future is. Null for any other task.
  ledger::TaskTag* tag() noexcept {
    return operations_ != nullptr && operations_->tag != nullptr ? operations_->tag(payload_) : nullptr;
  }

  /// For pools: puts `error` in its future, if it has one. It must then be destroyed unrun.
  void abandon(const std::exception_ptr& error) noexcept {
    if (operations_ != nullptr && operations_->abandon != nullptr) operations_->abandon(payload_, error);
  }

  [[gnu::always_inline]] void reset() noexcept {
    if (operations_ == nullptr) return;
    if (label_spilled()) delete[] spilled_label();
    if (has_terms()) const detail::ContextRef released = take_context();
    label_size_ = 0;
    if (const auto destroy = std::exchange(operations_, nullptr)->destroy) destroy(payload_);
  }

 private:
  /// `relocate` and `destroy` are null where copying the bytes, or doing nothing, will do.
  struct Operations {
    void (*run)(void* function, detail::Runner& runner);
    void (*relocate)(void* from, void* to) noexcept;
    void (*destroy)(void* function) noexcept;
    ledger::TaskTag* (*tag)(void* function) noexcept;
    void (*abandon)(void* function, const std::exception_ptr& error) noexcept;
    std::uint32_t size;
  };

  struct Terms {
    std::uint64_t deadline;
    /// Holds a reference.
    detail::ContextText* context;
  };

  template <class Function>
  struct Boxed : detail::TakesRunner {
    explicit Boxed(std::unique_ptr<Function> boxed) : function(std::move(boxed)) {}
    void operator()(detail::Runner& runner) { static_cast<void>(detail::call(*function, runner)); }
    ledger::TaskTag* tag() const noexcept {
      if constexpr (detail::HasTag<Function>) return function->tag();
      return nullptr;
    }
    void abandon([[maybe_unused]] const std::exception_ptr& error) const {
      if constexpr (detail::CanAbandon<Function>) function->abandon(error);
    }
    std::unique_ptr<Function> function;
  };

  template <class Function>
  static constexpr bool fits_inline = std::is_nothrow_move_constructible_v<Function> &&
                                      sizeof(Function) <= 80 && alignof(Function) <= alignof(void*);

  template <class Function>
  static constexpr Operations operations_for() {
    Operations operations{[](void* function, detail::Runner& runner) {
                            static_cast<void>(detail::call(*static_cast<Function*>(function), runner));
                          },
                          nullptr,
                          nullptr,
                          nullptr,
                          nullptr,
                          sizeof(Function)};
    if constexpr (detail::CanAbandon<Function>) {
      operations.abandon = [](void* function, const std::exception_ptr& error) noexcept {
        static_cast<Function*>(function)->abandon(error);
      };
    }
    if constexpr (detail::HasTag<Function>) {
      operations.tag = [](void* function) noexcept { return static_cast<Function*>(function)->tag(); };
    }
    if constexpr (!std::is_trivially_copyable_v<Function>) {
      operations.relocate = [](void* from, void* to) noexcept {
        ::new (to) Function(std::move(*static_cast<Function*>(from)));
        static_cast<Function*>(from)->~Function();
      };
      operations.destroy = [](void* function) noexcept { static_cast<Function*>(function)->~Function(); };
    }
    return operations;
  }

  template <class Function>
  static constexpr Operations operations_of = operations_for<Function>();

  template <class Function, class Argument>
  void store(Argument&& argument) {
    ::new (static_cast<void*>(payload_)) Function(std::forward<Argument>(argument));
    operations_ = &operations_of<Function>;
    function_size_ = sizeof(Function);
  }

  [[gnu::always_inline]] void take(Task& other) noexcept {
    operations_ = std::exchange(other.operations_, nullptr);
    function_size_ = other.function_size_;
    label_size_ = std::exchange(other.label_size_, 0);
    if (operations_ == nullptr) return;
    // A short task stays within the first cache line of its queue slot.
    constexpr std::size_t short_size = 40;
    if (function_size_ + label_size_ <= short_size) {
      std::memcpy(payload_, other.payload_, short_size);
    } else {
      std::memcpy(payload_, other.payload_, sizeof payload_);
    }
    if (operations_->relocate != nullptr) operations_->relocate(other.payload_, payload_);
  }

  Terms terms() const noexcept {
    Terms copy;
    std::memcpy(&copy, payload_ + operations_->size, sizeof copy);
    return copy;
  }
  detail::ContextRef take_context() noexcept {
    detail::ContextRef context;
    context.text = terms().context;
    std::memset(payload_ + operations_->size + offsetof(Terms, context), 0, sizeof(void*));
    return context;
  }
  void apply_terms(detail::Runner& runner) noexcept;
  /// Moves the label on, to leave that many more bytes before it.
  void move_label(std::size_t distance);

  void set_label(std::string_view label);
  bool label_spilled() const noexcept { return function_size_ + label_size_ > sizeof payload_; }
  const char* spilled_label() const noexcept {
    const char* label = nullptr;
    std::memcpy(&label, payload_ + function_size_, sizeof label);
    return label;
  }

  // Observers read a queued task's label from these, as `ledger::QueueSlot` describes them.
  const Operations* operations_ = nullptr;
  /// Includes the terms and the kind, so that an observer need not know of them.
  std::uint32_t function_size_ = 0;
  std::uint32_t label_size_ = 0;
  /// The function, any `Terms` followed by the kind's name, and then the label or a pointer to it.
  alignas(void*) char payload_[104];
};

}  // namespace threadvitals
