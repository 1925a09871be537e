#include "observer/incident/incident_store.hpp"

#include <condition_variable>
#include <stdexcept>

namespace threadvitals::incident {
namespace {

constexpr const char* no_answer = "the dump directory does not answer";
constexpr std::chrono::seconds retry_pause{30};

}  // namespace

/// A job on the disk's thread, whose end can be waited for. Not a std::promise, whose destructor can need
/// memory.
class IncidentStore::DiskJob {
 public:
  explicit DiskJob(base::Clock::time_point deadline) : deadline_(deadline) {}

  void run(const std::function<void()>& job) noexcept {
    std::exception_ptr error;
    try {
      job();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    error_ = std::move(error);
    done_ = true;
    ended_.notify_all();
  }

  bool done() {
    const std::lock_guard lock(mutex_);
    return done_;
  }

  /// False at the deadline. Throws what the job threw.
  bool wait() {
    std::unique_lock lock(mutex_);
    ended_.wait_until(lock, deadline_, [this] { return done_; });
    if (error_) std::rethrow_exception(error_);
    return done_;
  }

 private:
  const base::Clock::time_point deadline_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool done_ = false;
  std::exception_ptr error_;
};

IncidentStore::IncidentStore(const StorageOptions& options, base::Log& log)
    : index_(std::make_shared<IncidentIndex>(options, log)), patience_(options.disk_patience) {}

IncidentStore::~IncidentStore() {
  try {
    retry(base::Clock::now() + retry_pause);
  } catch (const std::exception&) {
    // Out of memory.
  }
  index_->leave_log();
}

std::shared_ptr<IncidentStore::DiskJob> IncidentStore::post(std::function<void()> job,
                                                            std::chrono::milliseconds patience) {
  const auto disk_job = std::make_shared<DiskJob>(base::Clock::now() + patience);
  return queue_.post([disk_job, job = std::move(job)] { disk_job->run(job); }) ? disk_job : nullptr;
}

bool IncidentStore::disk_is_behind() {
  const std::lock_guard lock(mutex_);
  return late_ && !late_->done();
}

bool IncidentStore::finish_in_time(std::function<void()> job) {
  const bool hangs = disk_is_behind();
  const auto disk_job = post(std::move(job), patience_);
  queue_.help();
  if (!disk_job || hangs) return false;
  if (disk_job->wait()) return true;
  const std::lock_guard lock(mutex_);
  late_ = disk_job;
  return false;
}

IncidentStore::Receipt IncidentStore::add(const std::shared_ptr<model::Incident>& incident) {
  const IncidentIndex::Key key = index_->keep(*incident);
  if (!index_->has_disk()) return {};
  const auto receipt = std::make_shared<Receipt>();
  const bool in_time = finish_in_time([receipt, index = index_, key] { *receipt = index->write(key); });
  if (in_time && receipt->failure.empty()) return *receipt;
  const std::lock_guard lock(mutex_);
  retry_at_ = std::min(retry_at_, base::Clock::now() + retry_pause);
  return in_time ? *receipt : Receipt{.failure = no_answer};
}

void IncidentStore::retry(base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  if (now < retry_at_ || (late_ && !late_->done())) return;
  std::vector<IncidentIndex::Key> keys = index_->unwritten();
  retry_at_ = keys.empty() ? base::Clock::time_point::max() : now + retry_pause;
  if (keys.empty()) return;
  queue_.post([index = index_, keys = std::move(keys)] {
    for (const IncidentIndex::Key& key : keys) index->write(key);
  });
}

std::vector<model::IncidentEntry> IncidentStore::list() {
  if (!index_->has_disk()) return index_->entries();
  std::unique_lock lock(mutex_);
  if (!refresh_ || refresh_->done()) {
    refresh_ = post([index = index_] { index->refresh_all(); }, std::chrono::seconds(1));
  }
  const auto refresh = refresh_;
  lock.unlock();
  queue_.help();
  if (refresh) refresh->wait();
  return index_->entries();
}

std::shared_ptr<const model::Incident> IncidentStore::find(const std::string& id) {
  if (auto in_memory = index_->find_in_memory(id); in_memory || !index_->has_disk()) return in_memory;
  const auto found = std::make_shared<std::shared_ptr<const model::Incident>>();
  // A read that nobody waits for would take the place of a write.
  if (disk_is_behind() || !finish_in_time([=, index = index_] { *found = index->read(id); })) {
    throw std::runtime_error(no_answer);
  }
  return *found;
}

}  // namespace threadvitals::incident
