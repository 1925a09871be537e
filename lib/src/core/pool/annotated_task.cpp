#include "core/pool/annotated_task.hpp"

#include <memory>
#include <string>
#include <utility>

#include "core/reporting/label.hpp"

namespace threadvitals::pool {
namespace {

struct AnnotatedTask : detail::TakesRunner {
  struct Contents {
    Task task;
    detail::ContextRef context;
    std::string kind;
  };

  /// The runner puts the thread's context back, so that it still shows if the task ends its worker.
  void operator()(detail::Runner& runner) const {
    if (contents->context.text != nullptr) exchange_context({contents->context, contents->context});
    if (!contents->kind.empty()) runner.running_kind(contents->kind);
    contents->task.run(runner);
  }
  ledger::TaskTag* tag() const noexcept { return contents->task.tag(); }
  void abandon(const std::exception_ptr& error) const { contents->task.abandon(error); }

  std::unique_ptr<Contents> contents;
};

}  // namespace

void annotate(Task& task, std::string_view kind, detail::ContextRef context) {
  if (context.text == nullptr && kind.empty()) return;
  std::string fitted_kind(FittedLabel(kind).text());
  if (task.target<AnnotatedTask>() == nullptr) {
    Task outer(task.label(), AnnotatedTask{.contents = std::make_unique<AnnotatedTask::Contents>()});
    outer.target<AnnotatedTask>()->contents->task = std::move(task);
    task = std::move(outer);
  }
  AnnotatedTask::Contents& contents = *task.target<AnnotatedTask>()->contents;
  if (context.text != nullptr) contents.context = std::move(context);
  if (!kind.empty()) contents.kind = std::move(fitted_kind);
}

}  // namespace threadvitals::pool
