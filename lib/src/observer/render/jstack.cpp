// Analyzers need `prio=`, `tid=` directly before `nid=`, lowercase lock ids followed by `(a Type)`,
// and `<EndOfDump>` before the deadlock section.
#include "observer/render/jstack.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::render {
namespace {

/// A lock, or a thread that is being joined, as the Java monitor that it stands for.
struct JavaMonitor {
  std::string id;
  std::string type;

  std::string text() const { return '<' + id + "> (a " + type + ')'; }
  bool operator<(const JavaMonitor& other) const { return id < other.id; }
};

std::optional<JavaMonitor> awaited_monitor(const model::Thread& thread) {
  if (!thread.wait) return std::nullopt;
  const std::string id = model::hex_text(thread.wait->lock_address, 16);
  if (thread.wait->kind == model::WaitKind::mutex) return JavaMonitor{id, "std::mutex"};
  if (thread.wait->kind == model::WaitKind::rwlock) return JavaMonitor{id, "std::shared_mutex"};
  if (thread.wait->kind == model::WaitKind::lock) return JavaMonitor{id, "lock"};
  if (thread.wait->kind == model::WaitKind::join) return JavaMonitor{id, "std::thread"};
  return std::nullopt;
}

/// Analyzers take the next quote for the end of the name.
std::string quoted_name(const model::Thread& thread) {
  std::string name = printable(thread.name);
  std::replace(name.begin(), name.end(), '"', '\'');
  return '"' + name + '"';
}

std::string java_frame(const model::Snapshot& snapshot, const model::Frame& frame) {
  const model::Module* module = model::module_of(snapshot, frame);
  std::string source = module != nullptr ? module->name : "Unknown Source";
  if (!frame.file.empty())
    source = frame.file.substr(frame.file.rfind('/') + 1) + ':' + std::to_string(frame.line);
  return "\tat " + printable(model::frame_text(snapshot, frame) + '(' + source + ')') + '\n';
}

std::string java_thread(const model::Snapshot& snapshot, const model::Thread& thread,
                        const std::set<JavaMonitor>& held) {
  constexpr std::array doings{"runnable", "waiting for monitor entry", "waiting on condition",
                              "waiting on condition"};
  constexpr std::array details{"", " (on object monitor)", " (parking)", " (parking)"};
  const auto state = static_cast<std::size_t>(thread.state);
  const bool sleeping = thread.wait && thread.wait->kind == model::WaitKind::sleep;
  const auto id = static_cast<std::uint64_t>(thread.id);
  std::string text = quoted_name(thread) + " #" + std::to_string(thread.id) +
                     " prio=5 os_prio=0 cpu=" + model::decimal_text(thread.cpu_seconds * 1000, 2) +
                     "ms elapsed=" + model::decimal_text(thread.elapsed_seconds, 2) +
                     "s tid=" + model::hex_text(id, 16) + " nid=" + model::hex_text(id) + ' ' +
                     doings.at(state) + "  [0x0000000000000000]\n" +
                     "   java.lang.Thread.State: " + model::spelled(thread.state, model::thread_state_names) +
                     (sleeping ? " (sleeping)" : details.at(state)) + '\n';

  // Which frame took a lock is not known; an analyzer needs only to find it somewhere in the stack.
  const std::span<const model::Frame> frames = thread.frames;
  const std::size_t size = frames.size();
  if (size > 0) text += java_frame(snapshot, frames[0]);
  if (const auto monitor = awaited_monitor(thread)) {
    text +=
        (thread.state == model::ThreadState::blocked ? "\t- waiting to lock " : "\t- parking to wait for  ") +
        monitor->text() + '\n';
  }
  if (size > 1) text += java_frame(snapshot, frames[1]);
  for (const JavaMonitor& monitor : held) text += "\t- locked " + monitor.text() + '\n';
  for (std::size_t i = 2; i < size; ++i) text += java_frame(snapshot, frames[i]);
  return text + '\n';
}

std::string java_deadlock(const model::Snapshot& snapshot, const model::Finding& finding) {
  std::string text = "\nFound one Java-level deadlock:\n=============================";
  for (const int id : finding.thread_ids) {
    const model::Thread* thread = model::thread_with_id(snapshot, id);
    if (thread == nullptr) continue;
    const auto monitor = awaited_monitor(*thread);
    const model::Thread* owner = model::owner_of(snapshot, *thread);
    if (!monitor || owner == nullptr) continue;
    text += '\n' + quoted_name(*thread) + ":\n  waiting to lock monitor " + monitor->id + " (object " +
            monitor->id + ", a " + monitor->type + "),\n  which is held by " + quoted_name(*owner) + '\n';
  }
  return text;
}

}  // namespace

std::string jstack(const model::Dump& dump) {
  const model::Snapshot& snapshot = dump.snapshot;
  std::map<int, std::set<JavaMonitor>> held;
  for (const model::Thread& thread : snapshot.threads) {
    if (const auto monitor = awaited_monitor(thread)) held[thread.wait->owner_id].insert(*monitor);
  }

  const std::string time = model::time_text(snapshot.time);
  std::string text = time.substr(0, 10) + ' ' + time.substr(11, 8) +
                     "\nFull thread dump threadvitals " THREADVITALS_VERSION " (native, pid " +
                     std::to_string(snapshot.pid) + "):\n\n";
  for (const model::Thread& thread : snapshot.threads) text += java_thread(snapshot, thread, held[thread.id]);
  text += "<EndOfDump>\n";

  std::size_t deadlocks = 0;
  for (const model::Finding& finding : dump.findings) {
    if (finding.kind != model::Kind::deadlock) continue;
    text += java_deadlock(snapshot, finding);
    ++deadlocks;
  }
  return deadlocks == 0 ? text : text + "\nFound " + model::count_text(deadlocks, "deadlock") + ".\n";
}

}  // namespace threadvitals::render
