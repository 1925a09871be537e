// Reads every version of the schema that was ever written. A missing member takes its default, and one
// that is unknown is passed over, so members can be added without a new version.
#include <algorithm>
#include <map>
#include <sstream>
#include <stdexcept>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/json.hpp"
#include "observer/render/json_members.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::render {
namespace {

model::Kind kind_member(const Parsed& object) {
  const auto kind = model::kind_named(optional_member<std::string>(object, "kind").value_or(""));
  if (!kind) refuse_member("kind", "has an unknown value");
  return *kind;
}

model::Wait parsed_wait(const Parsed& object) {
  model::Wait wait{.descriptor = optional_member<int>(object, "descriptor"),
                   .lock_address = address_member(object, "lockAddress")};
  load(object, "waitKind", wait.kind, model::wait_kind_names);
  load(object, "waitTimed", wait.timed);
  load(object, "systemCall", wait.system_call);
  wait.resource = model::recorded_resource(optional_member<std::string>(object, "resource").value_or(""));
  load(object, "lockName", wait.lock_name);
  load(object, "lockOwnerId", wait.owner_id);
  load(object, "lockOwnerNamespaceId", wait.owner_namespace_id);
  load(object, "lockConfirmed", wait.confirmed);
  wait.owner_pids = ids_member(object, "lockOwnerPids");
  if (const auto pid = optional_member<int>(object, "lockOwnerPid"); pid && wait.owner_pids.empty())
    wait.owner_pids.push_back(*pid);
  load(object, "waitWriting", wait.writing);
  load(object, "awaitedPool", wait.pool);
  wait.task = optional_member<std::string>(object, "awaitedTask");
  load(object, "kernelFunction", wait.kernel_function);
  return wait;
}

model::Thread parsed_thread(const Parsed& object, const std::vector<model::Module>& modules) {
  model::Thread thread;
  load(object, "threadId", thread.id);
  load(object, "namespaceThreadId", thread.namespace_id);
  load(object, "threadName", thread.name);
  load(object, "threadState", thread.state, model::thread_state_names);
  thread.kernel_state =
      model::KernelState{optional_member<std::string>(object, "kernelState").value_or("R")[0]};
  if (member_of(object, "waitKind") != nullptr) thread.wait = parsed_wait(object);
  load(object, "pool", thread.pool);
  thread.task = optional_member<std::string>(object, "task");
  load(object, "taskSeconds", thread.task_seconds);
  load(object, "context", thread.context);
  load(object, "cpuSeconds", thread.cpu_seconds);
  load(object, "runqueueWaitSeconds", thread.runqueue_wait_seconds);
  load(object, "elapsedSeconds", thread.elapsed_seconds);
  load(object, "runCount", thread.run_count);
  thread.wait_seconds = optional_member<double>(object, "waitSeconds");
  thread.cpu_share = optional_member<double>(object, "cpuShare");
  thread.idle = optional_member<bool>(object, "idle");
  thread.quiet_seconds = optional_member<double>(object, "quietSeconds");
  thread.runqueue_share = optional_member<double>(object, "runqueueShare");
  load(object, "stackComplete", thread.stack_complete);
  load(object, "stackProblem", thread.stack_problem);
  thread.frames =
      list_member(object, "stackTrace", [&](const Parsed& frame) { return parsed_frame(frame, modules); });
  return thread;
}

model::Worker parsed_worker(const Parsed& object) {
  model::Worker worker;
  load(object, "namespaceThreadId", worker.namespace_thread_id);
  if (auto label = optional_member<std::string>(object, "task")) {
    worker.task = model::RunningTask{.label = std::move(*label)};
    load(object, "taskSeconds", worker.task->seconds);
    load(object, "exempt", worker.task->exempt);
    load(object, "context", worker.task->context);
  }
  return worker;
}

model::TaskKind parsed_kind(const Parsed& object) {
  model::TaskKind kind;
  load(object, "name", kind.name);
  for (const auto& [key, histogram] : {std::pair("wait", &kind.wait), {"run", &kind.run}}) {
    const Parsed* times = member_of(object, key);
    if (times == nullptr) continue;
    const std::vector<std::uint64_t> counts = list_member(*times, "buckets", [](const Parsed& count) {
      if (!count.is_number_unsigned()) refuse_member("buckets", "holds something that is not a count");
      return count.get<std::uint64_t>();
    });
    if (counts.size() != histogram->counts.size()) refuse_member("buckets", "has the wrong length");
    std::ranges::copy(counts, histogram->counts.begin());
    load(*times, "sumSeconds", histogram->sum_seconds);
  }
  return kind;
}

model::Group parsed_group(const Parsed& object) {
  model::Group group{.key_capacity = optional_member<std::uint64_t>(object, "keyCapacity")};
  load(object, "keys", group.keys);
  load(object, "haltedKeys", group.halted_keys);
  load(object, "inHandlers", group.in_handlers);
  load(object, "stalledProducers", group.stalled_producers);
  load(object, "failedBatches", group.failed_batches);
  group.deepest_keys = list_member(object, "deepestKeys", [](const Parsed& member) {
    model::Key key{.halted_seconds = optional_member<double>(member, "haltedSeconds")};
    load(member, "key", key.name);
    load(member, "queued", key.queued);
    load(member, "oldestQueuedSeconds", key.oldest_queued_seconds);
    load(member, "failure", key.failure);
    return key;
  });
  return group;
}

model::Pool parsed_pool(const Parsed& object) {
  model::Pool pool;
  load(object, "name", pool.name);
  load(object, "kind", pool.kind, model::pool_kind_names);
  load(object, "state", pool.state, model::pool_state_names);
  load(object, "threads", pool.threads);
  load(object, "active", pool.active);
  load(object, "largest", pool.largest);
  load(object, "coreThreads", pool.core_threads);
  load(object, "maxThreads", pool.max_threads);
  load(object, "canGrow", pool.can_grow);
  load(object, "queued", pool.queued);
  pool.queue_capacity = optional_member<std::uint64_t>(object, "queueCapacity");
  load(object, "submitted", pool.submitted);
  load(object, "completed", pool.completed);
  load(object, "failed", pool.failed);
  load(object, "dropped", pool.dropped);
  load(object, "expired", pool.expired);
  if (const Parsed* rejected = member_of(object, "rejected")) {
    load(*rejected, "exhausted", pool.rejected.exhausted);
    load(*rejected, "shutdown", pool.rejected.shutdown);
    load(*rejected, "spawnFailed", pool.rejected.spawn_failed);
  }
  if (const Parsed* deaths = member_of(object, "workerDeaths")) {
    load(*deaths, "exception", pool.deaths.exception);
    load(*deaths, "threadExit", pool.deaths.thread_exit);
    load(*deaths, "vanished", pool.deaths.vanished);
  }
  load(object, "workerReplacements", pool.replacements);
  load(object, "stuckAfterSeconds", pool.stuck_after_seconds);
  load(object, "stuckTasks", pool.stuck_tasks);
  load(object, "oldestQueuedSeconds", pool.oldest_queued_seconds);
  load(object, "oldestRunningSeconds", pool.oldest_running_seconds);
  load(object, "busySeconds", pool.busy_seconds);
  load(object, "saturatedSeconds", pool.saturated_seconds);
  load(object, "queuedTasks", pool.queued_labels);
  pool.kinds = list_member(object, "kinds", parsed_kind);
  pool.workers = list_member(object, "workers", parsed_worker);
  if (member_of(object, "deepestKeys") != nullptr) pool.group = parsed_group(object);
  return pool;
}

model::Finding parsed_finding(const Parsed& object) {
  model::Finding finding{.kind = kind_member(object),
                         .thread_ids = ids_member(object, "threadIds"),
                         .waiting_thread_ids = ids_member(object, "waitingThreadIds")};
  load(object, "summary", finding.summary);
  load(object, "pool", finding.pool);
  load(object, "rootThreadId", finding.root_thread_id);
  load(object, "proven", finding.proven);
  finding.chain = list_member(object, "chain", [](const Parsed& member) {
    model::ChainLink link;
    load(member, "threadId", link.thread_id);
    load(member, "who", link.who);
    load(member, "work", link.work);
    load(member, "activity", link.activity);
    load(member, "awaited", link.awaited);
    load(member, "tie", link.tie);
    return link;
  });
  return finding;
}

model::Crash parsed_crash(const Parsed& object) {
  model::Crash crash{.sender_pid = optional_member<int>(object, "senderPid")};
  load(object, "signal", crash.signal);
  load(object, "threadId", crash.thread_id);
  if (member_of(object, "faultAddress") != nullptr)
    crash.fault_address = address_member(object, "faultAddress");
  return crash;
}

model::PoolHistory parsed_history(const Parsed& object) {
  model::PoolHistory history;
  load(object, "pool", history.pool);
  history.samples = list_member(object, "samples", [](const Parsed& member) {
    model::PoolSample sample{.time = time_member(member, "time")};
    load(member, "active", sample.active);
    load(member, "queued", sample.queued);
    load(member, "completions", sample.completions);
    load(member, "rejections", sample.rejections);
    return sample;
  });
  return history;
}

/// The threads and processes that are waited for and are not in the dump. A file has only their names.
std::vector<model::Snapshot> parsed_others(const Parsed& threads, const model::Snapshot& snapshot) {
  struct Names {
    std::string process;
    std::map<int, std::string> threads;
  };
  std::map<int, Names> by_pid;
  for (const Parsed& waiter : threads) {
    const int pid = optional_member<int>(waiter, "lockOwnerPid").value_or(snapshot.pid);
    const int id = optional_member<int>(waiter, "lockOwnerId").value_or(0);
    const auto name = optional_member<std::string>(waiter, "lockOwnerName");
    if (name && model::thread_with_id(snapshot, id) == nullptr) by_pid[pid].threads[id] = *name;
    if (pid != snapshot.pid) load(waiter, "lockOwnerProcess", by_pid[pid].process);
  }
  std::vector<model::Snapshot> others;
  others.reserve(by_pid.size());
  for (const auto& [pid, names] : by_pid) {
    others.push_back({.pid = pid, .process = names.process, .stacks_readable = false});
    for (const auto& [id, name] : names.threads) others.back().threads.push_back({.id = id, .name = name});
  }
  return others;
}

model::Dump parsed_dump(const Parsed& object) {
  model::Dump dump;
  model::Snapshot& snapshot = dump.snapshot;
  snapshot.time = time_member(object, "time");
  load(object, "host", snapshot.host);
  load(object, "pid", snapshot.pid);
  load(object, "process", snapshot.process);
  load(object, "fromCoreFile", snapshot.recorded);
  if (const Parsed* crash = member_of(object, "crash")) snapshot.crash = parsed_crash(*crash);
  load(object, "notes", snapshot.notes);
  load(object, "hints", dump.hints);
  load(object, "throttledShare", snapshot.throttled_share);
  snapshot.stacks_readable = optional_member<bool>(object, "stacksReadable").value_or(true);
  load(object, "unchecked", snapshot.unchecked);
  if (!snapshot.stacks_readable && snapshot.unchecked.empty())
    snapshot.unchecked = "the stacks could not be read";
  load(object, "frozen", snapshot.frozen);
  load(object, "title", snapshot.title);
  dump.highlights = list_member(object, "highlights", [](const Parsed& member) {
    model::Highlight highlight{.thread_ids = ids_member(member, "threadIds")};
    load(member, "summary", highlight.summary);
    return highlight;
  });
  snapshot.modules = list_member(object, "modules", parsed_module);
  snapshot.pools = list_member(object, "pools", parsed_pool);
  if (member_of(object, "threads") == nullptr) refuse_member("threads", "is missing");
  snapshot.threads = list_member(
      object, "threads", [&](const Parsed& thread) { return parsed_thread(thread, snapshot.modules); });
  std::sort(snapshot.threads.begin(), snapshot.threads.end(),
            [](const model::Thread& a, const model::Thread& b) { return a.id < b.id; });
  snapshot.others = parsed_others(*member_of(object, "threads"), snapshot);
  dump.findings = list_member(object, "findings", parsed_finding);
  return dump;
}

model::IncidentEntry parsed_entry(const Parsed& object) {
  model::IncidentEntry entry{.kind = kind_member(object), .time = time_member(object, "incidentTime")};
  load(object, "id", entry.id);
  load(object, "process", entry.process);
  load(object, "pool", entry.pool);
  load(object, "summary", entry.summary);
  load(object, "pid", entry.pid);
  if (member_of(object, "processStartTime") != nullptr)
    entry.process_start_time = time_member(object, "processStartTime");
  entry.owner = optional_member<std::uint32_t>(object, "ownerId");
  return entry;
}

/// Times are written in whole milliseconds, and the stacks may have followed the rejection in less than one.
void restore_delay(model::Time& rejection, model::Time& capture, double delay_seconds) {
  const std::chrono::duration<double> lost(delay_seconds - model::seconds_between(rejection, capture));
  if (std::chrono::abs(lost) >= std::chrono::milliseconds(1)) return;
  (lost.count() > 0 ? capture : rejection) +=
      std::chrono::round<model::Time::duration>(std::chrono::abs(lost));
}

model::Incident parsed_incident(const Parsed& object) {
  model::Incident incident;
  incident.entry = parsed_entry(object);
  incident.history = list_member(object, "history", parsed_history);
  incident.dump = parsed_dump(object);
  if (const Parsed* member = member_of(object, "exhaustion")) {
    incident.exhaustion = model::Exhaustion{.time = time_member(*member, "time")};
    load(*member, "trigger", incident.exhaustion->trigger, model::trigger_names);
    if (const auto delay = optional_member<double>(*member, "stacksDelaySeconds")) {
      restore_delay(incident.exhaustion->time, incident.dump.snapshot.time, *delay);
    }
    if (const Parsed* pool = member_of(*member, "pool")) incident.exhaustion->pool = parsed_pool(*pool);
  }
  if (const Parsed* member = member_of(object, "leadUp")) incident.lead_up = parsed_lead_up(*member);
  if (const Parsed* member = member_of(object, "unmoved")) {
    incident.stillness = model::Stillness{.thread_ids = ids_member(*member, "threadIds")};
    load(*member, "seconds", incident.stillness->seconds);
  }
  return incident;
}

Parsed parsed_document(std::string_view text, bool with_threads) {
  const auto filter = [with_threads](int depth, Parsed::parse_event_t event, const Parsed& value) {
    // An ordered object copies its members as it grows, and a copy recurses.
    if (depth > 32) throw std::runtime_error("it is nested too deeply");
    return with_threads || depth != 1 || event != Parsed::parse_event_t::key ||
           (value != "threads" && value != "leadUp");
  };
  Parsed object;
  try {
    object = Parsed::parse(text, filter);
  } catch (const Parsed::exception& error) {
    throw std::runtime_error("it is not JSON: " + printable(std::string_view(error.what()).substr(0, 200)));
  }
  const auto version = optional_member<std::int64_t>(object, "schemaVersion");
  if (!version) throw std::runtime_error("it is not a threadvitals dump: it has no \"schemaVersion\"");
  if (*version < 1 || *version > schema_version) {
    throw std::runtime_error("it has schema version " + std::to_string(*version) +
                             ", and this threadvitals reads up to " + std::to_string(schema_version) +
                             ": use a newer one");
  }
  return object;
}

}  // namespace

std::vector<std::string_view> json_documents(std::string_view text) {
  std::vector<std::string_view> documents;
  std::istringstream stream{std::string(text)};
  std::size_t start = 0;
  try {
    for (nlohmann::json skipped; stream >> skipped >> std::ws && !stream.eof();) {
      const auto end = static_cast<std::size_t>(stream.tellg());
      documents.push_back(text.substr(start, end - start));
      start = end;
    }
  } catch (const nlohmann::json::exception&) {
    // Whoever parses the last piece is told what is wrong with it.
  }
  documents.push_back(text.substr(start));
  return documents;
}

std::variant<model::Dump, model::Incident> parse_json(std::string_view text) {
  const Parsed object = parsed_document(text, true);
  if (member_of(object, "id") != nullptr) return parsed_incident(object);
  return parsed_dump(object);
}

model::IncidentEntry parse_incident_entry(std::string_view text) {
  return parsed_entry(parsed_document(text, false));
}

}  // namespace threadvitals::render
