// Tickets and tasks are plain bytes in the caller's memory: C copies them at will, and runs no destructor
// when a thread is cancelled.
#include <new>
#include <optional>
#include <utility>

#include <threadvitals/detail/wrapped.hpp>

#include "core/c_api/handle.hpp"
#include "core/probe/probe_thread.hpp"

namespace {

using threadvitals::detail::RunningTask;
using threadvitals::pool::ProbeThread;

static_assert(sizeof(RunningTask) <= sizeof(threadvitals_task) &&
              alignof(threadvitals_task) % alignof(RunningTask) == 0 &&
              std::is_trivially_copyable_v<RunningTask>);

RunningTask& running_in(threadvitals_task* task) {
  return *std::launder(reinterpret_cast<RunningTask*>(task));
}

ProbeThread* thread_of(threadvitals_probe* probe) { return probe != nullptr ? probe->thread() : nullptr; }

[[gnu::always_inline]] inline void end_c_task(threadvitals_task* task, bool failed) {
  if (task == nullptr) return;
  RunningTask& running = running_in(task);
  if (auto* thread = std::exchange(running.thread, nullptr)) thread->end_call(running, failed);
}

}  // namespace

[[gnu::flatten]] threadvitals_ticket threadvitals_task_queue(threadvitals_probe* probe) {
  ProbeThread* thread = thread_of(probe);
  if (thread == nullptr) return {};
  return {{thread->probe_id(), thread->count_queued()}};
}

void threadvitals_task_drop(threadvitals_ticket* ticket) {
  if (ticket == nullptr || ticket->opaque[0] == 0) return;
  ProbeThread::count_dropped(std::exchange(ticket->opaque[0], 0), ticket->opaque[1]);
}

[[gnu::flatten]] void threadvitals_task_begin(threadvitals_task* task, threadvitals_probe* probe,
                                              threadvitals_ticket* ticket, const char* label) {
  ProbeThread* thread = task != nullptr ? thread_of(probe) : nullptr;
  std::optional<std::uint64_t> queued_at;
  if (thread != nullptr && ticket != nullptr && ticket->opaque[0] == thread->probe_id()) {
    queued_at = std::exchange(*ticket, {}).opaque[1];
  } else if (ticket != nullptr) {
    // It may be another pool's, which handed the job over, and must not stay queued there for ever.
    threadvitals_task_drop(ticket);
  }
  if (task == nullptr) return;
  RunningTask& running = *::new (task) RunningTask;
  if (thread != nullptr)
    thread->begin_call(running, label != nullptr ? label : "", queued_at ? &*queued_at : nullptr);
}

void threadvitals_task_end(threadvitals_task* task) { end_c_task(task, false); }

void threadvitals_task_fail(threadvitals_task* task) { end_c_task(task, true); }

void threadvitals_task_long_lived(threadvitals_task* task) {
  if (task != nullptr && running_in(task).thread != nullptr)
    running_in(task).thread->mark_long_lived(running_in(task));
}
