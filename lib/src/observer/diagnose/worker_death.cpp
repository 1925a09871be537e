#include "observer/diagnose/findings.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

std::string cause_text(const model::WorkerDeath& death) {
  if (death.cause == model::WorkerDeath::Cause::thread_exit) return "its thread exited or was cancelled";
  if (death.cause == model::WorkerDeath::Cause::vanished)
    return "its thread vanished, with no destructor run";
  const std::string type = death.exception_type.empty() ? "of unknown type" : death.exception_type;
  return "exception " + type + (death.exception_message.empty() ? "" : ": " + death.exception_message);
}

}  // namespace

model::Finding worker_death(const model::WorkerDeath& death) {
  const std::string when =
      death.task ? "in " + model::task_text(death.task->label, death.task->context) : "between tasks";
  return {.kind = model::Kind::worker_death,
          .summary = "Worker " + std::to_string(death.namespace_thread_id) + " of pool " + death.pool +
                     " died " + when + ": " + cause_text(death),
          .pool = death.pool};
}

}  // namespace threadvitals::diagnose
