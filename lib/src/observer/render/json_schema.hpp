// The members of each type that is stored as JSON. One function both writes and reads them, in this order:
//
//   io("name", value)          Always written; an empty optional is null.
//   io.if_set("name", value)   Left out while it is zero, false or empty.
//   io.required("name", value) A document without it is refused.
//   io.derived("name", value)  As `if_set`, but read only by a `restore` in json.cpp, if at all.
//   io.has("name", optional)   Whether the optional is set. Reading sets it if there is such a member.
//   io.when(condition)         Whether to write some members. They are always read.
//
// Further arguments are passed on to the value's own `members`. Values that are strings are in
// json_strings.hpp.
//
// Every file that was ever written must stay readable. A missing member keeps its default and an unknown one
// is passed over, so members can be added without a new version, but never renamed.
#pragma once

#include "observer/classify/role.hpp"
#include "observer/diagnose/summary.hpp"
#include "observer/model/crash.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/wait_graph.hpp"
#include "observer/render/json.hpp"
#include "observer/render/json_strings.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::render::schema {

template <class Value, class Model>
concept Is = std::same_as<std::remove_const_t<Value>, Model>;

/// Values are const while they are written.
template <class Reference>
constexpr bool is_written = std::is_const_v<std::remove_reference_t<Reference>>;

void members(auto& io, Is<model::Module> auto& module) {
  io("name", module.name);
  io("path", module.path);
  io("buildId", module.build_id);
  io("loadBias", Address{module.load_bias});
}

void members(auto& io, Is<model::Frame> auto& frame, const model::Snapshot& process) {
  io("address", Address{frame.address});
  const model::Module* module = model::module_of(process, frame);
  if (module != nullptr) io.derived("module", &module->name);
  if (io.when(module != nullptr)) io("moduleOffset", Address{frame.module_offset});
  io.if_set("methodName", frame.function);
  io.if_set("fileName", frame.file);
  io.if_set("lineNumber", frame.line);
  io.if_set("inlined", frame.inlined);
  io.if_set("interrupted", frame.interrupted);
  io.if_set("language", frame.language);
  io.if_set("interpreter", frame.interpreter);
  io.if_set("builtInLibc", frame.built_in_libc);
  if constexpr (is_written<decltype(frame)>) {
    if (frame.language != model::Language::native) return;
    const classify::FunctionNames::Entry& entry = io.function_names.of(frame);
    if (entry.short_name != frame.function) io.derived("shortName", entry.short_name);
    io.derived("runtime", entry.is_runtime || model::is_in_runtime(process, frame));
  }
}

void members(auto& io, Is<model::Wait> auto& wait, const model::Snapshot& process) {
  io("waitKind", wait.kind);
  io("waitTimed", wait.timed);
  io.if_set("systemCall", wait.system_call);
  io.if_set("descriptor", wait.descriptor);
  io.if_set("resource", wait.resource);
  io.if_set("lockAddress", Address{wait.lock_address});
  io.if_set("lockName", wait.lock_name);
  io.if_set("lockOwnerId", wait.owner_id);
  if (const model::Node owner = model::node_with_id(process, wait.owner_id); owner && wait.owner_id != 0)
    io.derived("lockOwnerName", &owner->name);
  io.if_set("lockOwnerNamespaceId", wait.owner_namespace_id);
  io.if_set("lockConfirmed", wait.confirmed);
  if (!wait.owner_pids.empty()) {
    io.derived("lockOwnerPid", &wait.owner_pids.front());
    if (const model::Snapshot* owner = model::process_with_id(process, wait.owner_pids.front()))
      io.derived("lockOwnerProcess", owner->process);
  }
  if (io.when(wait.owner_pids.size() > 1)) io("lockOwnerPids", wait.owner_pids);
  io.if_set("waitWriting", wait.writing);
  io.if_set("awaitedPool", wait.pool);
  io.if_set("awaitedTask", wait.task);
  io.if_set("kernelFunction", wait.kernel_function);
  io.if_set("resourceKind", wait.resource.kind);
  io.if_set("waitRestless", wait.restless);
}

void members(auto& io, Is<model::Thread> auto& thread, const model::Snapshot& process) {
  io("threadId", thread.id);
  io("namespaceThreadId", thread.namespace_id);
  io("threadName", thread.name);
  io("threadState", thread.state);
  io("kernelState", thread.kernel_state);
  if (io.has("waitKind", thread.wait)) members(io, *thread.wait, process);
  io.if_set("pool", thread.pool);
  if (io.has("task", thread.task)) {
    io("task", *thread.task);
    io("taskSeconds", thread.task_seconds);
    io.if_set("context", thread.context);
  }
  io("cpuSeconds", thread.cpu_seconds);
  io("runqueueWaitSeconds", thread.runqueue_wait_seconds);
  io("elapsedSeconds", thread.elapsed_seconds);
  io("runCount", thread.run_count);
  io.if_set("waitSeconds", thread.wait_seconds);
  io.if_set("cpuShare", thread.cpu_share);
  io.if_set("awakeSeconds", thread.awake_seconds);
  io.if_set("idle", thread.idle);
  if constexpr (is_written<decltype(thread)>) {
    const classify::Place place = classify::place_of(process, thread);
    io("role", model::spelled(classify::role_of(process, thread), classify::role_names));
    io("place", wording::place_text(place));
    io.derived("function", place.location.function);
    io("group", classify::group_of(thread));
    if (classify::wants_something(thread)) {
      io("awaited", wording::awaited_text(thread));
      io("tie", wording::tie_text(thread));
    }
  } else {
    io("group", thread.group);
  }
  io.if_set("quietSeconds", thread.quiet_seconds);
  io.if_set("runqueueShare", thread.runqueue_share);
  io("stackComplete", thread.stack_complete);
  io.if_set("stackProblem", thread.stack_problem);
  io("stackTrace", thread.frames, process);
}

void members(auto& io, Is<model::Worker> auto& worker, model::Time now) {
  io("namespaceThreadId", worker.namespace_thread_id);
  if (!io.has("task", worker.task)) return;
  io("task", worker.task->label);
  io("taskSeconds", worker.task->seconds);
  io.if_set("context", worker.task->context);
  // A corrupt ledger may give any duration.
  const std::chrono::duration<double> age(std::min(std::max(0.0, worker.task->seconds), 1e9));
  io.derived("since", to_text(now - std::chrono::duration_cast<model::Time::duration>(age)));
  io.if_set("exempt", worker.task->exempt);
}

void members(auto& io, Is<model::DurationHistogram> auto& histogram) {
  io.required("buckets", histogram.counts);
  io("sumSeconds", histogram.sum_seconds);
}

void members(auto& io, Is<model::TaskKind> auto& kind) {
  io("name", kind.name);
  io("wait", kind.wait);
  io("run", kind.run);
}

void members(auto& io, Is<model::Key> auto& key) {
  io("key", key.name);
  io("queued", key.queued);
  io("oldestQueuedSeconds", key.oldest_queued_seconds);
  io.if_set("haltedSeconds", key.halted_seconds);
  if (key.halted_seconds) io("failure", key.failure);
}

void members(auto& io, Is<model::Group> auto& group) {
  io("keyCapacity", group.key_capacity);
  io("keys", group.keys);
  io("haltedKeys", group.halted_keys);
  io("inHandlers", group.in_handlers);
  io("stalledProducers", group.stalled_producers);
  io("failedBatches", group.failed_batches);
  io("deepestKeys", group.deepest_keys);
}

void members(auto& io, Is<model::Rejections> auto& rejections) {
  io("exhausted", rejections.exhausted);
  io("shutdown", rejections.shutdown);
  io("spawnFailed", rejections.spawn_failed);
}

void members(auto& io, Is<model::WorkerDeaths> auto& deaths, const model::Pool& pool) {
  if (io.when(!pool.is_declared())) io("signal", deaths.signal);
  if (!io.when(pool.is_declared())) return;
  io("exception", deaths.exception);
  io("threadExit", deaths.thread_exit);
  io("vanished", deaths.vanished);
}

void members(auto& io, Is<model::Pool> auto& pool, model::Time now) {
  io("name", pool.name);
  if (io.when(pool.is_declared())) io("kind", pool.kind);
  io("state", pool.state);
  io("threads", pool.threads);
  io("largest", pool.largest);
  io.if_set("activeUnknown", pool.unknown.active);
  if (io.when(!pool.unknown.active)) {
    io("active", pool.active);
    io("oldestRunningSeconds", pool.oldest_running_seconds);
    io("busySeconds", pool.busy_seconds);
    io("saturatedSeconds", pool.saturated_seconds);
  }
  io.if_set("queueUnknown", pool.unknown.queue);
  if (io.when(!pool.unknown.queue)) {
    io("queued", pool.queued);
    io("oldestQueuedSeconds", pool.oldest_queued_seconds);
  }
  io.if_set("deathsUnknown", pool.unknown.deaths);
  if (io.when(!pool.unknown.deaths)) {
    io("workerDeaths", pool.deaths, pool);
    io("workerReplacements", pool.replacements);
  }
  if (io.when(pool.is_declared())) {
    io("coreThreads", pool.core_threads);
    io("maxThreads", pool.max_threads);
    io("canGrow", pool.can_grow);
    io("queueCapacity", pool.queue_capacity);
    io("submitted", pool.submitted);
    io("completed", pool.completed);
    io("failed", pool.failed);
    io("dropped", pool.dropped);
    io("rejected", pool.rejected);
    io("stuckAfterSeconds", pool.stuck_after_seconds);
    io("stuckTasks", pool.stuck_tasks);
  }
  io("source", pool.origin);
  io.if_set("expired", pool.expired);
  io.if_set("queuedTasks", pool.queued_labels);
  io.if_set("kinds", pool.kinds);
  if (io.has("deepestKeys", pool.group)) members(io, *pool.group);
  io("workers", pool.workers, now);
}

void members(auto& io, Is<model::ChainLink> auto& link) {
  io("threadId", link.thread_id);
  io("who", link.who);
  io("activity", link.activity);
  io.if_set("work", link.work);
  io.if_set("awaited", link.awaited);
  io.if_set("tie", link.tie);
  io.if_set("pid", link.pid);
  io.if_set("threadIds", link.thread_ids);
}

void members(auto& io, Is<model::Finding> auto& finding) {
  io.required("kind", finding.kind);
  io("summary", finding.summary);
  io.derived("rank", model::rank_of(finding.kind));
  io.if_set("pool", finding.pool);
  io("threadIds", finding.thread_ids);
  io.if_set("waitingThreadIds", finding.waiting_thread_ids);
  io.if_set("rootThreadId", finding.root_thread_id);
  io.if_set("proven", finding.proven);
  io.if_set("chain", finding.chain);
  io.if_set("listener", finding.listener);
  io.if_set("workerThreadIds", finding.worker_ids);
}

void members(auto& io, Is<model::Highlight> auto& highlight) {
  io("summary", highlight.summary);
  io("threadIds", highlight.thread_ids);
  io.if_set("aboutRuntime", highlight.about_runtime);
}

void members(auto& io, Is<model::Crash> auto& crash) {
  io("signal", crash.signal);
  io.derived("signalName", model::signal_text(crash.signal));
  io("threadId", crash.thread_id);
  if (io.has("faultAddress", crash.fault_address)) io("faultAddress", Address{*crash.fault_address});
  io.if_set("senderPid", crash.sender_pid);
}

void members(auto& io, Is<model::Listener::Queue> auto& queue) {
  io("connections", queue.connections);
  io("oldestSeconds", queue.oldest_seconds);
}

void members(auto& io, Is<model::Listener> auto& listener) {
  io("name", listener.name);
  io("unaccepted", listener.unaccepted);
  io("untouched", listener.untouched);
  io("followUps", listener.follow_ups);
}

/// Of another process than the dump's own.
void members(auto& io, Is<model::Snapshot> auto& process) {
  io("pid", process.pid);
  io("process", process.process);
  io.if_set("title", process.title);
  io("modules", process.modules);
  io("threads", process.threads, process);
}

void members(auto& io, Is<model::Dump> auto& dump) {
  auto& snapshot = dump.snapshot;
  io.required("time", snapshot.time);
  io("host", snapshot.host);
  io("pid", snapshot.pid);
  io("process", snapshot.process);
  io.if_set("fromCoreFile", snapshot.recorded);
  io.if_set("crash", snapshot.crash);
  io("findings", dump.findings);
  io.if_set("unchecked", snapshot.unchecked);
  io.if_set("highlights", dump.highlights);
  io.if_set("title", snapshot.title);
  io.if_set("frozen", snapshot.frozen);
  io("hints", dump.hints);
  io("notes", snapshot.notes);
  io("stacksReadable", snapshot.stacks_readable);
  io.if_set("throttledShare", snapshot.throttled_share);
  io("pools", snapshot.pools, snapshot.time);
  io.if_set("listeners", snapshot.listeners);
  io("modules", snapshot.modules);
  if constexpr (is_written<decltype(dump)>) {
    io("threads", model::crashed_thread_first(snapshot), snapshot);
    io.if_set("otherProcesses", diagnose::processes_at_fault(dump));
  } else {
    io.required("threads", snapshot.threads, snapshot);
    io.if_set("otherProcesses", snapshot.others);
  }
}

void members(auto& io, Is<model::PoolSample> auto& sample, const model::PoolHistory& pool) {
  io.required("time", sample.time);
  io("active", sample.active);
  if (io.when(!pool.is_queue_unknown)) io("queued", sample.queued);
  if (!io.when(pool.origin == model::PoolOrigin::declared)) return;
  io("completions", sample.completions);
  io("rejections", sample.rejections);
}

void members(auto& io, Is<model::PoolHistory> auto& history) {
  io("pool", history.pool);
  if (io.when(history.origin != model::PoolOrigin::declared)) io("source", history.origin);
  io.if_set("queueUnknown", history.is_queue_unknown);
  io("samples", history.samples, history);
}

void members(auto& io, Is<model::Episode> auto& episode) {
  io.required("start", episode.start);
  io.required("end", episode.end);
  io("summary", episode.summary);
  io("threadSeconds", episode.thread_seconds);
  io("threadIds", episode.thread_ids);
  io.if_set("holderId", episode.holder_id);
  io.if_set("pool", episode.pool);
}

void members(auto& io, Is<model::Stack> auto& stack, const model::Snapshot& process) {
  io("complete", stack.complete);
  io("frames", stack.frames, process);
}

void members(auto& io, Is<model::Activity> auto& activity) {
  io("stack", activity.stack);
  io("state", activity.state);
  io("kernelState", activity.kernel_state);
  io("idle", activity.idle);
  io.if_set("waitKind", activity.wait_kind);
  io.if_set("systemCall", activity.system_call);
  io.if_set("resource", activity.resource);
  io.if_set("lock", activity.lock_name);
  io.if_set("lockOwnerId", activity.owner_id);
  io.if_set("pool", activity.pool);
  io.if_set("task", activity.task);
  io.if_set("group", activity.group);
}

/// Milliseconds since a history's start. Both times are cut first, as they are when they are written.
inline std::int64_t offset_of(model::Time time, const model::History& history) {
  using namespace std::chrono;
  return (floor<milliseconds>(time) - floor<milliseconds>(history.since)).count();
}

void members(auto& io, Is<model::ThreadHistory> auto& thread, const model::History& history) {
  io("id", thread.id);
  io("name", thread.name);
  io.derived("group", classify::default_group(thread.name, {}));
  std::vector<std::array<std::int64_t, 3>> spans;
  for (const auto& [start, end, activity] : thread.spans)
    spans.push_back(
        {offset_of(start, history), offset_of(end, history), static_cast<std::int64_t>(activity)});
  io.derived("spans", &spans);
}

void members(auto& io, Is<model::History> auto& history) {
  auto& process = history.process;
  io.derived("schemaVersion", schema_version);
  io("process", process.process);
  io("pid", process.pid);
  io("host", process.host);
  io.required("since", history.since);
  io.required("until", history.until);
  io("intervalSeconds", history.interval_seconds);
  io("notes", process.notes);
  io("episodes", history.episodes);
  io("modules", process.modules);
  io("stacks", history.stacks, process);
  io("activities", history.activities);
  io("threads", history.threads, history);
  io("pools", history.pools);
}

void members(auto& io, Is<model::Exhaustion> auto& exhaustion, model::Time stacks_time) {
  io.required("time", exhaustion.time);
  io("trigger", exhaustion.trigger);
  io.derived("stacksDelaySeconds",
             std::optional(std::max(0.0, model::seconds_between(exhaustion.time, stacks_time))));
  io("pool", exhaustion.pool, exhaustion.time);
}

void members(auto& io, Is<model::Stillness> auto& stillness) {
  io("seconds", stillness.seconds);
  io("threadIds", stillness.thread_ids);
}

/// In an incident, "process", "pid" and "time" are the dump's.
enum class EntryIn { list, incident };

void members(auto& io, Is<model::IncidentEntry> auto& entry, EntryIn place) {
  const bool listed = place == EntryIn::list;
  io("id", entry.id);
  io.required("kind", entry.kind);
  if (io.when(listed)) io("process", entry.process);
  io("pool", entry.pool);
  io.required(listed ? "time" : "incidentTime", entry.time);
  io("summary", entry.summary);
  if (io.when(listed)) io("pid", entry.pid);
  io.if_set("processStartTime", entry.process_start_time);
  io.if_set("causeIds", entry.cause_ids);
  if (!listed) io.if_set("ownerId", entry.owner);
}

void members(auto& io, Is<model::Incident> auto& incident) {
  members(io, incident.entry, EntryIn::incident);
  io.if_set("exhaustion", incident.exhaustion, incident.dump.snapshot.time);
  io("history", incident.history);
  io.if_set("unmoved", incident.stillness);
  members(io, incident.dump);
  io.if_set("leadUp", incident.lead_up);
}

}  // namespace threadvitals::render::schema
