#include "observer/render/text_thread_line.hpp"

#include <string>

#include "observer/model/crash.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/model/wait_graph.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::render {
namespace {

using Ink = TextPage::Ink;
using model::WaitKind;

std::string other_process_text(const model::Snapshot& snapshot, int pid) {
  if (pid == snapshot.pid) return "this process";
  const model::Snapshot* process = model::process_with_id(snapshot, pid);
  const bool named = process != nullptr && !process->process.empty();
  return named ? process->process + " (pid " + std::to_string(pid) + ')' : "process " + std::to_string(pid);
}

/// The thread or process that could end a wait; empty if none is known.
std::string owner_text(const model::Snapshot& snapshot, const model::Wait& wait) {
  std::string process = wait.owner_pids.empty() ? "" : other_process_text(snapshot, wait.owner_pids.front());
  if (wait.owner_pids.size() > 1)
    process += " among " + std::to_string(wait.owner_pids.size()) + " processes";
  if (!process.empty() && (wait.owner_id == 0 || wait.owner_id == wait.owner_pids.front())) return process;
  if (wait.owner_id != 0) {
    const model::Node owner = model::node_with_id(snapshot, wait.owner_id);
    return (owner ? model::thread_text(*owner.thread) : "thread " + std::to_string(wait.owner_id)) +
           (process.empty() ? "" : " of " + process);
  }
  if (wait.owner_namespace_id == 0) return {};
  // It need not have exited: after a fork it lives on in the parent.
  return "thread " + std::to_string(wait.owner_namespace_id) +
         (wait.confirmed ? ", which is gone from this process" : ", which was not found");
}

std::string wait_detail(const model::Snapshot& snapshot, const model::Thread& thread) {
  const model::Wait& wait = *thread.wait;
  const std::string owner = owner_text(snapshot, wait);
  if (wait.kind == WaitKind::join) return owner.empty() ? "" : "joins " + owner;
  if (model::is_lock(wait.kind) || wait.kind == WaitKind::file_lock || wait.kind == WaitKind::future ||
      wait.kind == WaitKind::child || !wait.pool.empty() || (wait.owner_id != 0 && !wait.resource)) {
    return "waits for " + wording::awaited_text(thread) +
           (owner.empty() ? "" : ", " + wording::tie_text(thread) + ' ' + owner);
  }
  std::string text = model::resource_text(wait.resource);
  if (wait.descriptor) text = "fd " + std::to_string(*wait.descriptor) + (text.empty() ? "" : ": " + text);
  return owner.empty() || text.empty() ? text : text + ", with " + owner + " at the other end";
}

std::string waited_detail(const model::Thread& thread) {
  const double seconds = model::seconds_asleep(thread);
  if (seconds < 1) return {};
  return std::string(thread.wait && !model::is_stopped(thread.kernel_state) ? "has waited "
                                                                            : "has not run for ") +
         (thread.wait_seconds ? "" : "at least ") + model::duration_text(seconds);
}

}  // namespace

void write_thread_line(TextPage& page, const model::Snapshot& snapshot, const model::Thread& thread) {
  constexpr double notable_share = 0.05;
  const auto add_detail = [&page](const std::string& detail, Ink ink) {
    if (!detail.empty()) page.add("  ").add(detail, ink);
  };
  add_detail(model::thread_text(thread), Ink::name);
  if (model::has_crashed(snapshot, thread))
    add_detail("took " + model::crash_text(*snapshot.crash), Ink::alarm);
  if (thread.task) {
    page.add("  pool " + thread.pool + ", ")
        .add(model::task_text(*thread.task, thread.context) +
                 (snapshot.recorded ? " for at least " : " for ") + model::duration_text(thread.task_seconds),
             Ink::caution);
  } else if (!thread.pool.empty()) {
    page.add("  pool " + thread.pool + ", idle");
  }
  if (thread.wait) {
    add_detail(wait_detail(snapshot, thread), Ink::plain);
    if (!thread.wait->kernel_function.empty())
      add_detail("in the kernel's " + thread.wait->kernel_function, Ink::plain);
  }
  add_detail(waited_detail(thread), Ink::faint);
  if (const double share = thread.cpu_share.value_or(0); share >= notable_share)
    add_detail(model::decimal_text(share * 100, 0) + "% of a CPU", Ink::caution);
  page.line();
}

}  // namespace threadvitals::render
