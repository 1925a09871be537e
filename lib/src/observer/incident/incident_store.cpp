#include "observer/incident/incident_store.hpp"

#include <condition_variable>
#include <stdexcept>

namespace threadvitals::incident {
namespace {

constexpr const char* no_answer = "the dump directory does not answer";
constexpr std::chrono::seconds retry_pause{30};

}  // namespace

/// Work on the disk's thread, and its result. Not a std::promise, whose destructor can need memory.
struct IncidentStore::Job {
  bool ends_by(base::Clock::time_point time) {
    std::unique_lock lock(mutex);
    return ended.wait_until(lock, time, [this] { return done; });
  }

  base::Clock::time_point deadline;
  std::mutex mutex;
  std::condition_variable ended;
  bool done = false;
  // Read these only once it is done.
  std::exception_ptr error;
  Receipt receipt;
  std::shared_ptr<const model::Incident> found;
};

IncidentStore::~IncidentStore() {
  retry(base::Clock::now() + retry_pause);
  index_->leave_log();
}

std::shared_ptr<IncidentStore::Job> IncidentStore::post(std::function<void(Job&)> work,
                                                        std::chrono::milliseconds patience,
                                                        Priority priority) {
  const auto job = std::make_shared<Job>();
  job->deadline = base::Clock::now() + patience;
  const auto run = [job, work = std::move(work)] {
    try {
      work(*job);
    } catch (const std::exception&) {
      job->error = std::current_exception();
    }
    const std::lock_guard lock(job->mutex);
    job->done = true;
    job->ended.notify_all();
  };
  return queue_.post(run, priority) ? job : nullptr;
}

bool IncidentStore::disk_is_behind() {
  const std::lock_guard lock(mutex_);
  return late_ && !late_->ends_by({});
}

std::shared_ptr<IncidentStore::Job> IncidentStore::finish_in_time(std::function<void(Job&)> work,
                                                                  Priority priority) {
  const bool hangs = disk_is_behind();
  std::shared_ptr<Job> job = post(std::move(work), patience_, priority);
  queue_.help();
  if (!job || hangs) return nullptr;
  if (!job->ends_by(job->deadline)) {
    const std::lock_guard lock(mutex_);
    late_ = job;
    return nullptr;
  }
  if (job->error) std::rethrow_exception(std::exchange(job->error, nullptr));
  return job;
}

Receipt IncidentStore::add(const std::shared_ptr<model::Incident>& incident) {
  const IncidentIndex::Key key = index_->keep(*incident);
  if (!index_->has_disk()) return {};
  const auto job =
      finish_in_time([index = index_, key](Job& own) { own.receipt = index->write(key); }, Priority::urgent);
  const std::lock_guard lock(mutex_);
  retry_at_ = std::min(retry_at_, base::Clock::now() + retry_pause);
  return job ? job->receipt : Receipt{.failure = no_answer};
}

void IncidentStore::retry(base::Clock::time_point now) try {
  if (disk_is_behind()) return;
  const std::lock_guard lock(mutex_);
  if (now < retry_at_) return;
  const std::vector<IncidentIndex::Key> keys = index_->unwritten();
  retry_at_ = keys.empty() ? base::Clock::time_point::max() : now + retry_pause;
  if (keys.empty()) return;
  queue_.post([index = index_, keys] {
    for (const IncidentIndex::Key& key : keys) index->write(key);
  });
} catch (const std::bad_alloc&) {
  return;  // The next call may do better.
}

std::vector<model::IncidentEntry> IncidentStore::list() {
  if (!index_->has_disk()) return index_->entries();
  std::unique_lock lock(mutex_);
  if (!refresh_ || refresh_->ends_by({}))
    refresh_ = post([index = index_](Job&) { index->refresh_all(); }, std::chrono::seconds(1));
  const auto refresh = refresh_;
  lock.unlock();
  queue_.help();
  if (refresh) refresh->ends_by(refresh->deadline);
  return index_->entries();
}

std::shared_ptr<const model::Incident> IncidentStore::find(const std::string& id) {
  if (auto in_memory = index_->find_in_memory(id); in_memory || !index_->has_disk()) return in_memory;
  const auto job = disk_is_behind()
                       ? nullptr
                       : finish_in_time([index = index_, id](Job& own) { own.found = index->read(id); });
  if (!job) throw std::runtime_error(no_answer);
  return job->found;
}

}  // namespace threadvitals::incident
