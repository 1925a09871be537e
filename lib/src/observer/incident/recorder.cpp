#include "observer/incident/recorder.hpp"

#include <algorithm>
#include <chrono>
#include <set>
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

/// The threads that take captures, apart from those that hang.
constexpr std::size_t most_workers = 4;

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

/// The request's finding as the dump shows it, since the dump has seen more.
model::Finding as_captured(const IncidentRequest& request, const model::Dump& dump) {
  if (!request.exhaustion) {
    const auto same = std::ranges::find(dump.findings, model::id_of(request.finding), model::id_of);
    return same != dump.findings.end() ? *same : request.finding;
  }
  const model::Pool& pool = request.exhaustion->pool;
  const double delay = std::max(0.0, model::seconds_between(request.time, dump.snapshot.time));
  model::Finding finding = wording::exhaustion(dump.snapshot, pool, delay);
  for (const model::Finding& other : dump.findings) {
    // A finding about a few of the workers, such as one stuck task, does not explain it.
    if (model::cause_of(finding) || other.pool != pool.name ||
        (other.kind != model::Kind::exhaustion && other.thread_ids.size() * 2 < pool.active)) {
      continue;
    }
    finding.root_thread_id = other.root_thread_id;
    finding.shared_cause = other.shared_cause;
  }
  return finding;
}

/// The request's finding as the ledger alone shows it.
model::Finding without_stacks(const IncidentRequest& request) {
  if (!request.exhaustion) return request.finding;
  model::Snapshot then{.stacks_readable = false};
  then.pools.push_back(request.exhaustion->pool);
  return wording::exhaustion(then, request.exhaustion->pool);
}

bool has_graver_finding(const IncidentRequest& request, const IncidentRequest& other) {
  return model::is_graver(request.finding.kind, other.finding.kind);
}

/// Takes out the requests that pass the test.
template <class Test>
Requests take_if(Requests& requests, Test test) {
  Requests taken;
  for (auto next = requests.begin(); next != requests.end();) {
    if (const auto request = next++; test(*request)) taken.splice(taken.end(), requests, request);
  }
  return taken;
}

/// Takes out the requests that need not wait for workers to begin their tasks.
Requests take_ready(const Subject& subject, Requests& requests, base::Clock::duration patience) {
  // A burst can fill a pool before its threads have taken up their tasks, and their stacks would then say
  // nothing of the cause.
  const base::Clock::time_point now = base::Clock::now();
  const auto may_wait = [&](const IncidentRequest& request) {
    return request.exhaustion && now - request.requested_at < patience &&
           !std::ranges::all_of(request.exhaustion->pool.workers, has_begun);
  };
  std::set<std::uint64_t> starting;
  if (std::ranges::any_of(requests, may_wait)) {
    for (const model::Pool& pool : subject.pools()) {
      if (std::cmp_less(std::ranges::count_if(pool.workers, has_begun), pool.active))
        starting.insert(pool.id);
    }
  }
  return take_if(requests, [&](const IncidentRequest& request) {
    return !request.exhaustion || !starting.contains(request.exhaustion->pool.id) || !may_wait(request);
  });
}

}  // namespace

Recorder::Recorder(RecorderOptions options, IncidentStore& store, base::Log& log)
    : options_(std::move(options)), writer_(options_, store, log) {}

Recorder::~Recorder() {
  std::unique_lock lock(guard_->mutex);
  while (workers_ > hung_workers() || queues_.size() > hung_workers()) {
    add_worker(lock);
    if (workers_ > 0) changed_.wait_for(lock, std::chrono::milliseconds(100));
  }
  guard_->is_abandoned = true;
  for (const Queue& queue : queues_) writer_.fail(*queue.process, "its capture hangs");
}

std::size_t Recorder::hung_workers() const {
  const base::Clock::time_point limit = base::Clock::now() - options_.capture_patience;
  return std::ranges::count_if(queues_, [&](const Queue& queue) { return queue.capturing_since < limit; });
}

void Recorder::add_worker(std::unique_lock<std::mutex>& lock) {
  if (workers_ >= std::min(queues_.size(), most_workers + hung_workers())) return;
  ++workers_;
  try {
    base::start_own_thread("tv-incident", [this, guard = guard_] {
      std::unique_lock own(guard->mutex);
      work(own, *guard);
    }).detach();
  } catch (const std::exception&) {
    // When a pool cannot start a thread, nor can we, and that is an incident worth having.
    work(lock, *guard_);
  }
}

void Recorder::record(const std::shared_ptr<Subject>& process, Requests requests) {
  if (requests.empty()) return;
  std::unique_lock lock(guard_->mutex);
  auto queue = std::ranges::find(queues_, process, &Queue::process);
  if (queue == queues_.end()) queue = queues_.insert(queue, {.process = process});
  queue->due = {};
  Requests& waiting = queue->requests;
  waiting.splice(waiting.end(), requests);
  if (waiting.size() > most_waiting_requests) {
    waiting.sort(has_graver_finding);
    process->record().dump_failures += waiting.size() - most_waiting_requests;
    while (waiting.size() > most_waiting_requests) waiting.pop_back();
  }
  changed_.notify_all();
  add_worker(lock);
}

void Recorder::record_without_capture(const std::shared_ptr<Subject>& process, IncidentRequest request,
                                      model::Dump dump) {
  writer_.add(process, {std::move(request)}, std::make_shared<const model::Dump>(std::move(dump)));
}

void Recorder::retry() {
  writer_.resume();
  std::unique_lock lock(guard_->mutex);
  add_worker(lock);
}

void Recorder::work(std::unique_lock<std::mutex>& lock, const Guard& guard) {
  const auto turn = [](const Queue& queue) { return std::pair(queue.is_taken, queue.due); };
  for (;;) {
    const auto queue = std::ranges::min_element(queues_, {}, turn);
    if (queue == queues_.end() || queue->is_taken) break;
    if (const auto due = queue->due; base::Clock::now() < due) {
      changed_.wait_until(lock, due);
      continue;
    }
    queue->is_taken = true;
    try {
      capture(*queue, lock, guard);
    } catch (const std::exception& error) {
      if (!lock) lock.lock();
      if (guard.is_abandoned) return;
      writer_.fail(*queue->process, error.what());
    }
    if (guard.is_abandoned) return;
    queue->is_taken = false;
    queue->capturing_since = base::Clock::time_point::max();
    std::list<Queue> finished;
    // To the end of the line, if it has more.
    auto& next = queue->requests.empty() ? finished : queues_;
    next.splice(next.end(), queues_, queue);
    // This may be the last owner of the process, which is slow to destroy.
    lock.unlock();
    finished.clear();
    lock.lock();
  }
  --workers_;
  changed_.notify_all();
}

void Recorder::capture(Queue& queue, std::unique_lock<std::mutex>& lock, const Guard& guard) {
  const std::shared_ptr<Subject> process = queue.process;
  Requests requests = std::exchange(queue.requests, {});
  lock.unlock();
  Requests ready = take_ready(*process, requests, options_.worker_start_patience);
  ready.remove_if([&](const auto& one) { return writer_.join_if_flooded(*process, without_stacks(one)); });
  lock.lock();
  if (queue.requests.empty()) queue.due = base::Clock::now() + queue.pause;
  queue.pause = std::min<std::chrono::microseconds>(queue.pause * 2, std::chrono::milliseconds(100));
  queue.requests.splice(queue.requests.begin(), requests);
  if (ready.empty()) return;

  ready.sort(has_graver_finding);
  queue.capturing_since = base::Clock::now();
  lock.unlock();
  const auto dump = std::make_shared<const model::Dump>(best_dump_of(*process, ready.front().finding.pool));
  lock.lock();
  if (guard.is_abandoned) return;
  queue.capturing_since = base::Clock::time_point::max();
  // A finding that was raised during the capture needs no other if this one shows it.
  ready.splice(ready.end(), take_if(queue.requests, [&](const IncidentRequest& request) {
                 return !request.is_event() && !dump->snapshot.threads.empty() &&
                        std::ranges::count(dump->findings, model::id_of(request.finding), model::id_of) > 0;
               }));
  lock.unlock();

  RecordedFindings& recorded = process->record().recorded;
  const base::Clock::time_point now = base::Clock::now();
  // The deadlock that fills a pool is in this dump seconds before a sweep finds it. It is taken first, since
  // a sweep that found it during the slow work below would leave it to a later capture.
  std::vector<model::Finding> unasked;
  if (!dump->snapshot.threads.empty()) unasked = recorded.take_new(dump->findings, process->pid(), now);
  for (IncidentRequest& request : ready) request.finding = as_captured(request, *dump);
  for (model::Finding& finding : unasked) ready.push_back({dump->snapshot.time, std::move(finding)});
  ready.sort(has_graver_finding);
  ready.remove_if([&](const auto& one) { return !recorded.confirm(one.finding, process->pid(), now); });
  writer_.add(process, std::move(ready), dump);
  lock.lock();
}

}  // namespace threadvitals::incident
