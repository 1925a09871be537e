#include "observer/watch/scheduler.hpp"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>

#include "observer/base/own_thread.hpp"

namespace threadvitals::watch {
namespace {

using TimePoint = base::Clock::time_point;

/// A job that has run for this long is overtaken. With several under way the next is given longer, so that
/// jobs which are merely busy do not all run at once.
constexpr std::chrono::milliseconds overtaken_after{50};
constexpr int most_delays = 4;
/// One to run the jobs, and one to stand by.
constexpr int most_idle_workers = 2;
constexpr TimePoint at_once = TimePoint::min();

}  // namespace

struct Scheduler::State : std::enable_shared_from_this<State> {
  using Queue = std::multimap<TimePoint, std::shared_ptr<Job>>;
  struct Entry {
    /// Nothing while a worker has the job.
    std::optional<Queue::iterator> place;
    bool woken = false;
  };
  struct Worker {
    std::thread thread;
    /// Set while it is in `Job::run`.
    std::optional<TimePoint> running_since;
    bool ended = false;
  };

  // All these are called with `mutex` held.

  void start_worker() {
    workers.remove_if([](Worker& worker) {
      if (worker.ended) worker.thread.join();
      return worker.ended;
    });
    std::list<Worker> added(1);
    Worker& worker = added.front();
    worker.thread =
        base::start_own_thread("tv-watch", [self = shared_from_this(), &worker] { self->work(worker); });
    workers.splice(workers.end(), added);
    ++idle;
  }

  void keep_one_idle() noexcept try {
    if (idle == 0 && !queue.empty() && !stopping) start_worker();
  } catch (const std::exception&) {
    // The jobs then wait for a worker that there is.
  }

  /// When the first job of the queue may begin.
  TimePoint next_start() const {
    const TimePoint due = queue.begin()->first;
    int running = 0;
    TimePoint latest = at_once;
    for (const Worker& worker : workers) {
      running += worker.running_since ? 1 : 0;
      latest = std::max(latest, worker.running_since.value_or(at_once));
    }
    return due == at_once ? due : std::max(due, latest + overtaken_after * std::min(running, most_delays));
  }

  void work(Worker& worker) {
    std::unique_lock lock(mutex);
    --idle;
    while (!stopping) {
      const TimePoint now = base::Clock::now();
      const TimePoint start = queue.empty() ? now + std::chrono::hours(1) : next_start();
      if (start <= now) {
        run_first(worker, now, lock);
        continue;
      }
      if (idle >= most_idle_workers) break;
      ++idle;
      changed.wait_until(lock, start);
      --idle;
    }
    worker.ended = true;
    // The others may be asleep until after the job that this one has just queued.
    changed.notify_all();
  }

  void run_first(Worker& worker, TimePoint now, std::unique_lock<std::mutex>& lock) {
    Queue::node_type node = queue.extract(queue.begin());
    Job& job = *node.mapped();
    entries.at(&job) = {};
    worker.running_since = now;
    keep_one_idle();
    lock.unlock();
    node.key() = job.run(now);
    const bool sleeps = job.sleeps_itself();
    lock.lock();
    worker.running_since.reset();
    if (sleeps) {
      keep_one_idle();
      changed.notify_one();
      lock.unlock();
      job.sleep_until(node.key());
      lock.lock();
    }
    if (const auto entry = entries.find(&job); entry != entries.end()) {
      if (sleeps || entry->second.woken) node.key() = at_once;
      entry->second.place = queue.insert(std::move(node));
      return;
    }
    // It was removed meanwhile, and its destructor may be slow.
    lock.unlock();
    node = {};
    lock.lock();
  }

  std::mutex mutex;
  std::condition_variable changed;
  Queue queue;
  std::map<const Job*, Entry> entries;
  std::list<Worker> workers;
  /// The workers that wait for a job, or are starting.
  int idle = 0;
  bool stopping = false;
};

Scheduler::Scheduler(std::optional<base::Clock::duration> patience)
    : state_(std::make_shared<State>()), patience_(patience) {}

Scheduler::~Scheduler() {
  std::unique_lock lock(state_->mutex);
  state_->stopping = true;
  state_->changed.notify_all();
  const auto all_ended = [&] { return std::ranges::all_of(state_->workers, &State::Worker::ended); };
  if (patience_) {
    state_->changed.wait_for(lock, *patience_, all_ended);
  } else {
    state_->changed.wait(lock, all_ended);
  }
  for (State::Worker& worker : state_->workers) worker.ended ? worker.thread.join() : worker.thread.detach();
}

void Scheduler::add(const std::shared_ptr<Job>& job) {
  State::Queue first_run{{base::Clock::now(), job}};
  const std::lock_guard lock(state_->mutex);
  if (state_->workers.empty()) state_->start_worker();
  State::Entry& entry = state_->entries[job.get()];
  entry.place = state_->queue.insert(first_run.extract(first_run.begin()));
  state_->keep_one_idle();
  state_->changed.notify_all();
}

void Scheduler::wake(const Job& job) noexcept {
  const std::lock_guard lock(state_->mutex);
  const auto found = state_->entries.find(&job);
  if (found == state_->entries.end()) return;
  State::Entry& entry = found->second;
  entry.woken = true;
  if (!entry.place) return;
  State::Queue::node_type node = state_->queue.extract(*entry.place);
  node.key() = at_once;
  entry.place = state_->queue.insert(std::move(node));
  state_->changed.notify_one();
}

void Scheduler::remove(const Job& job) noexcept {
  // Before the lock, so that the job is destroyed after it.
  State::Queue::node_type node;
  const std::lock_guard lock(state_->mutex);
  const auto entry = state_->entries.extract(&job);
  if (entry && entry.mapped().place) node = state_->queue.extract(*entry.mapped().place);
}

}  // namespace threadvitals::watch
