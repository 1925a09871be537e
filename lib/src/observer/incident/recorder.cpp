#include "observer/incident/recorder.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "observer/base/own_thread.hpp"
#include "observer/model/spelling.hpp"
#include "observer/wording/examine.hpp"

namespace threadvitals::incident {
namespace {

/// For each process. Only a capture that the kernel holds up lets so many requests pile up.
constexpr std::size_t most_waiting_requests = 16'384;

/// Whether the requests of this kind come from a pool's events, rather than from findings that last.
bool is_event(model::Kind kind) {
  return kind == model::Kind::exhaustion || kind == model::Kind::worker_death;
}

bool has_begun(const model::Worker& worker) { return worker.task && worker.namespace_thread_id != 0; }

/// The stacks if they can be had, else the pools with a note that says why not.
model::Dump best_dump_of(Subject& subject, const std::string& first_pool) {
  std::string reason = "the process ended before they could be taken.";
  try {
    if (std::optional<model::Dump> dump = subject.take_dump(first_pool)) {
      ++subject.record().incident_dumps;
      return std::move(*dump);
    }
  } catch (const std::runtime_error& error) {
    ++subject.record().dump_failures;
    reason = error.what();
  }
  model::Dump dump = subject.dump_without_stacks();
  dump.snapshot.notes.push_back("There are no stacks: " + reason);
  return dump;
}

/// The root of an exhaustion is that of its pool's finding in the dump. A finding about a few of the workers,
/// such as one stuck task, does not explain it.
int root_of_exhaustion(const model::Pool& pool, const model::Dump& dump) {
  for (const model::Finding& other : dump.findings) {
    if (other.root_thread_id == 0 || other.pool != pool.name) continue;
    if (other.kind == model::Kind::exhaustion || other.thread_ids.size() * 2 >= pool.active)
      return other.root_thread_id;
  }
  return 0;
}

/// The request's finding as the dump shows it, since the dump has seen more.
model::Finding cause_of(const IncidentRequest& request, const model::Dump& dump) {
  if (request.exhaustion) {
    const double delay = std::max(0.0, model::seconds_between(request.time, dump.snapshot.time));
    model::Finding cause = wording::exhaustion(dump.snapshot, request.exhaustion->pool, delay);
    if (cause.root_thread_id == 0) cause.root_thread_id = root_of_exhaustion(request.exhaustion->pool, dump);
    return cause;
  }
  const auto same = std::ranges::find_if(
      dump.findings, [&](const model::Finding& other) { return is_same_trouble(other, request.finding); });
  return same != dump.findings.end() ? *same : request.finding;
}

/// The request's finding as the ledger alone shows it.
model::Finding cause_without_stacks(const IncidentRequest& request) {
  if (!request.exhaustion) return request.finding;
  model::Snapshot then{.stacks_readable = false};
  then.pools.push_back(request.exhaustion->pool);
  return wording::exhaustion(then, request.exhaustion->pool);
}

bool has_graver_finding(const IncidentRequest& request, const IncidentRequest& other) {
  return model::is_graver(request.finding.kind, other.finding.kind);
}

}  // namespace

Recorder::Recorder(RecorderOptions options, IncidentStore& store, base::Log& log)
    : options_(std::move(options)), log_(log), writer_(options_, store, log) {}

Recorder::~Recorder() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return serving_ == 0; });
}

void Recorder::log_only(TrackedProcess& process, const IncidentRequest& request) {
  // An event has had its log line.
  const model::Kind kind = request.finding.kind;
  if (is_event(kind)) return;
  process.reported.claim_capture(request.finding);
  if (!process.reported.claim_hang(request.finding)) return;
  log_.write(base::LogLevel::warning, process.subject->record().name + ": " + request.finding.summary, {},
             priority_of(kind));
}

void Recorder::record(const std::shared_ptr<TrackedProcess>& process, Requests requests) {
  if (requests.empty()) return;
  if (!options_.records_incidents) {
    for (const IncidentRequest& request : requests) log_only(*process, request);
    return;
  }

  std::unique_lock lock(mutex_);
  const auto added = queues_.try_emplace(process);
  const Queues::iterator queue = added.first;
  Requests& waiting = queue->second;
  waiting.splice(waiting.end(), requests);
  if (waiting.size() > most_waiting_requests) {
    waiting.sort(has_graver_finding);
    process->subject->record().dump_failures += waiting.size() - most_waiting_requests;
    while (waiting.size() > most_waiting_requests) waiting.pop_back();
  }
  changed_.notify_all();
  if (!added.second) return;
  ++serving_;
  lock.unlock();

  try {
    base::start_own_thread("tv-incident", [this, queue] { serve(queue); }).detach();
  } catch (const std::exception&) {
    // When a pool cannot start a thread, nor can we, and that is an incident worth having.
    serve(queue);
  }
}

void Recorder::record_without_capture(const std::shared_ptr<TrackedProcess>& process, IncidentRequest request,
                                      model::Dump dump) {
  if (!options_.records_incidents) return log_only(*process, request);
  Requests requests;
  requests.push_back(std::move(request));
  writer_.add(process, std::move(requests), std::make_shared<const model::Dump>(std::move(dump)));
}

void Recorder::serve(Queues::iterator queue) {
  using namespace std::chrono_literals;
  const std::shared_ptr<TrackedProcess>& process = queue->first;
  Requests requests;
  std::unique_lock lock(mutex_);
  for (std::chrono::microseconds pause = 250us; !requests.empty() || !queue->second.empty();) {
    // What is left from the last round waits for its workers. A new request ends the pause.
    if (!changed_.wait_for(lock, pause, [&] { return !queue->second.empty(); })) {
      pause = std::min<std::chrono::microseconds>(pause * 2, 100ms);
    }
    requests.splice(requests.end(), queue->second);
    lock.unlock();
    try {
      capture(process, take_ready(*process->subject, requests));
    } catch (const std::exception& error) {
      ++process->subject->record().dump_failures;
      log_failure(log_, error);
    }
    lock.lock();
  }

  // This may be the last owner of the process, which is slow to destroy and must not outlive the recorder.
  auto finished = queues_.extract(queue);
  lock.unlock();
  finished = {};
  lock.lock();
  --serving_;
  changed_.notify_all();
}

Recorder::Requests Recorder::take_ready(const Subject& subject, Requests& requests) const {
  // A burst can fill a pool before its threads have taken up their tasks, and their stacks would then say
  // nothing of the cause.
  const base::Clock::time_point now = base::Clock::now();
  const auto may_wait = [&](const IncidentRequest& request) {
    return request.exhaustion && now - request.requested_at < options_.worker_start_patience &&
           !std::ranges::all_of(request.exhaustion->pool.workers, has_begun);
  };
  std::vector<std::uint64_t> starting_pools;
  if (std::ranges::any_of(requests, may_wait)) {
    for (const model::Pool& pool : subject.pools()) {
      const auto begun = static_cast<std::uint64_t>(std::ranges::count_if(pool.workers, has_begun));
      if (begun < pool.active) starting_pools.push_back(pool.id);
    }
    std::ranges::sort(starting_pools);
  }
  Requests ready;
  for (auto next = requests.begin(); next != requests.end();) {
    const auto request = next++;
    if (may_wait(*request) && std::ranges::binary_search(starting_pools, request->exhaustion->pool.id))
      continue;
    ready.splice(ready.end(), requests, request);
  }
  return ready;
}

void Recorder::capture(const std::shared_ptr<TrackedProcess>& process, Requests requests) {
  requests.remove_if([&](const IncidentRequest& request) {
    if (!is_event(request.finding.kind) && !process->reported.claim_capture(request.finding)) return true;
    return writer_.join_if_flooded(*process, cause_without_stacks(request));
  });
  if (requests.empty()) return;

  requests.sort(has_graver_finding);
  const auto dump =
      std::make_shared<const model::Dump>(best_dump_of(*process->subject, requests.front().finding.pool));
  for (IncidentRequest& request : requests) request.finding = cause_of(request, *dump);
  if (!dump->snapshot.threads.empty()) {
    // The deadlock that fills a pool is in this dump seconds before the watch loop's sweep finds it.
    for (model::Finding& finding : process->reported.take_new(*dump, base::Clock::now())) {
      requests.push_back({.time = dump->snapshot.time});
      requests.back().finding = std::move(finding);
    }
    requests.sort(has_graver_finding);
  }
  requests.remove_if(
      [&](const IncidentRequest& request) { return !process->reported.claim_hang(request.finding); });
  writer_.add(process, std::move(requests), dump);
}

}  // namespace threadvitals::incident
