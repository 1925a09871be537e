// Analyzers need `prio=`, `tid=` directly before `nid=`, lowercase lock ids followed by `(a Type)`,
// and `<EndOfDump>` before the deadlock section.
#include "observer/render/jstack.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "observer/model/crash.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/model/wait_graph.hpp"
#include "observer/render/printable.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::render {
namespace {

/// A lock, or a thread that is being joined, as the Java monitor that it stands for.
struct JavaMonitor {
  std::string id;
  std::string type;

  std::string text() const { return '<' + id + "> (a " + type + ')'; }
  bool operator<(const JavaMonitor& other) const { return id < other.id; }
};

/// What has no address, such as a file, gets an id from its name, so that all its waiters show the same one.
JavaMonitor monitor_for(const model::Thread& thread, const char* type) {
  const std::uint64_t address = thread.wait->lock_address;
  return {
      model::hex_text(address != 0 ? address : std::hash<std::string>()(wording::awaited_text(thread)), 16),
      type};
}

std::optional<JavaMonitor> awaited_monitor(const model::Thread& thread) {
  if (!thread.wait) return std::nullopt;
  const model::WaitKind kind = thread.wait->kind;
  if (kind == model::WaitKind::mutex) return monitor_for(thread, "std::mutex");
  if (kind == model::WaitKind::rwlock) return monitor_for(thread, "std::shared_mutex");
  if (kind == model::WaitKind::lock) return monitor_for(thread, "lock");
  if (kind == model::WaitKind::file_lock) return monitor_for(thread, "file_lock");
  if (kind == model::WaitKind::future) return monitor_for(thread, "std::future");
  if (kind == model::WaitKind::join) return monitor_for(thread, "std::thread");
  return std::nullopt;
}

/// Analyzers know only what a JVM prints: there, a thread that is parked says what for, every sleep has a
/// time limit, and a thread in any other system call is runnable.
struct JavaState {
  const char* doing;
  const char* state;
  /// The line under the first frame, if any.
  std::string awaiting;
};

JavaState java_state(const model::Thread& thread) {
  std::optional<JavaMonitor> monitor = awaited_monitor(thread);
  if (monitor && thread.state == model::ThreadState::blocked)
    return {"waiting for monitor entry", "BLOCKED (on object monitor)", "waiting to lock " + monitor->text()};
  if (thread.wait && thread.wait->kind == model::WaitKind::sleep)
    return {"waiting on condition", "TIMED_WAITING (sleeping)"};
  if (thread.wait && thread.wait->kind == model::WaitKind::condition)
    monitor = monitor_for(thread, "std::condition_variable");
  // Its system call could not be read.
  if (!thread.wait && thread.state != model::ThreadState::runnable)
    monitor = JavaMonitor{model::hex_text(static_cast<std::uint64_t>(thread.id), 16), "unknown"};
  if (!monitor) return {"runnable", "RUNNABLE"};
  return {"waiting on condition",
          thread.state == model::ThreadState::timed_waiting ? "TIMED_WAITING (parking)" : "WAITING (parking)",
          "parking to wait for  " + monitor->text()};
}

/// Analyzers take the next quote for the end of the name.
std::string quoted_name(std::string_view raw) {
  std::string name = printable(raw);
  std::replace(name.begin(), name.end(), '"', '\'');
  return '"' + name + '"';
}

std::string java_frame(const model::Snapshot& snapshot, const model::Frame& frame) {
  const model::Module* module = model::module_of(snapshot, frame);
  std::string source = module != nullptr ? module->name : "Unknown Source";
  if (!frame.file.empty())
    source = frame.file.substr(frame.file.rfind('/') + 1) + ':' + std::to_string(frame.line);
  const bool is_native = frame.language == model::Language::native;
  return "\tat " +
         printable((is_native ? model::frame_text(snapshot, frame) : frame.function) + '(' + source + ')') +
         '\n';
}

std::string java_thread(const model::Snapshot& snapshot, const model::Thread& thread,
                        const std::set<JavaMonitor>& held) {
  const JavaState state = java_state(thread);
  const auto id = static_cast<std::uint64_t>(thread.id);
  std::string text = quoted_name(thread.name) + " #" + std::to_string(thread.id) +
                     " prio=5 os_prio=0 cpu=" + model::decimal_text(thread.cpu_seconds * 1000, 2) +
                     "ms elapsed=" + model::decimal_text(thread.elapsed_seconds, 2) +
                     "s tid=" + model::hex_text(id, 16) + " nid=" + model::hex_text(id) + ' ' + state.doing +
                     "  [0x0000000000000000]\n   java.lang.Thread.State: " + state.state + '\n';

  // Which frame took a lock is not known; an analyzer needs only to find it somewhere in the stack.
  const std::span<const model::Frame> frames = thread.frames;
  const std::size_t size = frames.size();
  if (size > 0) text += java_frame(snapshot, frames[0]);
  if (!state.awaiting.empty()) text += "\t- " + state.awaiting + '\n';
  if (size > 1) text += java_frame(snapshot, frames[1]);
  for (const JavaMonitor& monitor : held) text += "\t- locked " + monitor.text() + '\n';
  for (std::size_t i = 2; i < size; ++i) text += java_frame(snapshot, frames[i]);
  return text + '\n';
}

/// A holder in another process has its pid in its name, since no thread of this dump is meant.
std::string java_holder(const model::Snapshot& snapshot, const model::Wait& wait) {
  const model::Node owner = model::node_with_id(snapshot, wait.owner_id);
  if (wait.owner_pids.empty()) {
    if (owner) return owner->name;
    return wait.pool.empty() ? "thread " + std::to_string(wait.owner_id) : "pool " + wait.pool;
  }
  const model::Snapshot* process = model::process_with_id(snapshot, wait.owner_pids.front());
  std::string name = process != nullptr && !process->process.empty() ? process->process : "process";
  if (owner) name = owner->name;
  return name + " (pid " + std::to_string(wait.owner_pids.front()) + ')';
}

/// Empty if none of its threads is in the dump.
std::string java_deadlock(const model::Snapshot& snapshot, const model::Finding& finding) {
  std::string text;
  for (const int id : finding.thread_ids) {
    const model::Thread* thread = model::thread_with_id(snapshot, id);
    if (thread == nullptr || !model::has_edge(*thread)) continue;
    // A cycle may also run through a pipe or a child.
    const std::string kind = model::spelled(thread->wait->kind, model::wait_kind_names);
    const JavaMonitor monitor = awaited_monitor(*thread).value_or(monitor_for(*thread, kind.c_str()));
    text += '\n' + quoted_name(thread->name) + ":\n  waiting to lock monitor " + monitor.id + " (object " +
            monitor.id + ", a " + monitor.type + "),\n  which is held by " +
            quoted_name(java_holder(snapshot, *thread->wait)) + '\n';
  }
  return text.empty() ? text : "\nFound one Java-level deadlock:\n=============================" + text;
}

}  // namespace

std::string jstack(const model::Dump& dump, const base::TextSink& sink) {
  const model::Snapshot& snapshot = dump.snapshot;
  std::map<int, std::set<JavaMonitor>> held;
  for (const model::Thread& thread : snapshot.threads) {
    if (const auto monitor = awaited_monitor(thread)) held[thread.wait->owner_id].insert(*monitor);
  }

  const std::string time = model::time_text(snapshot.time);
  std::string text = time.substr(0, 10) + ' ' + time.substr(11, 8) +
                     "\nFull thread dump threadvitals " THREADVITALS_VERSION " (native, pid " +
                     std::to_string(snapshot.pid) +
                     (snapshot.crash ? ", ended by " + model::crash_text(*snapshot.crash) : "") + "):\n\n";
  for (const model::Thread* thread : model::crashed_thread_first(snapshot)) {
    text += java_thread(snapshot, *thread, held[thread->id]);
    if (sink) sink(std::exchange(text, {}));
  }
  text += "<EndOfDump>\n";

  std::size_t deadlocks = 0;
  for (const model::Finding& finding : dump.findings) {
    if (finding.kind != model::Kind::deadlock) continue;
    const std::string section = java_deadlock(snapshot, finding);
    text += section;
    if (!section.empty()) ++deadlocks;
  }
  if (deadlocks > 0) text += "\nFound " + model::count_text(deadlocks, "deadlock") + ".\n";
  return text;
}

}  // namespace threadvitals::render
