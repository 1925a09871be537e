#include "core/pool/task_wrappers.hpp"

#include <memory>
#include <stdexcept>
#include <utility>

namespace threadvitals::pool {
namespace {

/// Gives a variable another value until the end of the scope.
template <class Value>
class Replaced {
 public:
  Replaced(Value& variable, Value value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Replaced(const Replaced&) = delete;
  Replaced& operator=(const Replaced&) = delete;
  ~Replaced() { variable_ = std::move(before_); }

 private:
  Value& variable_;
  Value before_;
};

struct WithStopToken : detail::TakesRunner {
  void operator()(detail::Runner& runner) const {
    std::stop_source either;
    const auto stop = [&either] { either.request_stop(); };
    const std::stop_callback by_pool(runner.stop_token, stop);
    const std::stop_callback by_submitter(token, stop);
    const Replaced given(runner.stop_token, either.get_token());
    task->run(runner);
  }
  ledger::TaskTag* tag() const noexcept { return task->tag(); }
  void abandon(const std::exception_ptr& error) const { task->abandon(error); }

  std::unique_ptr<Task> task;
  std::stop_token token;
};

// A decorator hides the task in a function of its own, and calls it with no `Runner`. So it is given only a
// stand-in, and the pool keeps hold of the original: for its tag, to tell its future of an expiry, and to
// pass it the worker's `Runner` by way of this thread.
struct DecoratedRun {
  const Task* original = nullptr;
  detail::Runner* runner = nullptr;
};
thread_local DecoratedRun decorated_run;

struct StandIn {
  void operator()() const {
    if (decorated_run.original != original.get()) return (*original)();
    original->run(*decorated_run.runner);
  }

  std::shared_ptr<Task> original;
};

struct Decorated : detail::TakesRunner {
  void operator()(detail::Runner& runner) const {
    const Replaced run(decorated_run, DecoratedRun{original.get(), &runner});
    decorated->run(runner);
  }
  ledger::TaskTag* tag() const noexcept { return original->tag(); }
  void abandon(const std::exception_ptr& error) {
    decorated.reset();
    original->abandon(error);
  }

  std::shared_ptr<Task> original;
  std::unique_ptr<Task> decorated;
};

}  // namespace

void link_stop_token(Task& task, const std::stop_token& token) {
  auto inner = std::make_unique<Task>(std::move(task));
  const std::string_view label = inner->label();
  task = Task(label, WithStopToken{{}, std::move(inner), token});
}

Task& decorate(Task& task, const std::function<Task(Task)>& decorator) {
  auto original = std::make_shared<Task>(std::move(task));
  try {
    auto decorated = std::make_unique<Task>(decorator(Task(original->label(), StandIn{original})));
    if (!*decorated) throw std::invalid_argument("threadvitals: decorate_task returned an empty task");
    const std::string_view label = decorated->label().empty() ? original->label() : decorated->label();
    task = Task(label, Decorated{{}, original, std::move(decorated)});
  } catch (...) {
    task = std::move(*original);
    throw;
  }
  return *original;
}

}  // namespace threadvitals::pool
