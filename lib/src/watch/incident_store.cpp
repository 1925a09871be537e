#include "watch/incident_store.hpp"

#include <condition_variable>
#include <stdexcept>

namespace threadvitals::watch {
namespace {

constexpr const char* no_answer = "the dump directory does not answer";

}  // namespace

/// The end of a job on the disk's thread. Not a std::promise, whose destructor can need memory.
class IncidentStore::Errand {
 public:
  explicit Errand(Clock::time_point deadline) : deadline_(deadline) {}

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
  const Clock::time_point deadline_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool done_ = false;
  std::exception_ptr error_;
};

IncidentStore::IncidentStore(const ObserverOptions& options, Log& log)
    : shelves_(std::make_shared<IncidentShelves>(options, log)), patience_(options.disk_patience) {}

std::shared_ptr<IncidentStore::Errand> IncidentStore::send(std::function<void()> job,
                                                           std::chrono::milliseconds patience) {
  const auto errand = std::make_shared<Errand>(Clock::now() + patience);
  return lane_.post([errand, job = std::move(job)] { errand->run(job); }) ? errand : nullptr;
}

bool IncidentStore::disk_is_behind() {
  const std::lock_guard lock(mutex_);
  return late_ && !late_->done();
}

bool IncidentStore::finish_in_time(std::function<void()> job) {
  const bool hangs = disk_is_behind();
  const auto errand = send(std::move(job), patience_);
  lane_.help();
  if (!errand || hangs) return false;
  if (errand->wait()) return true;
  const std::lock_guard lock(mutex_);
  late_ = errand;
  return false;
}

IncidentStore::Receipt IncidentStore::add(const std::shared_ptr<model::Incident>& incident) {
  IncidentShelves::Files files = shelves_->keep(incident);
  if (!shelves_->has_disk()) return {};
  const auto receipt = std::make_shared<Receipt>();
  const bool written = finish_in_time(
      [receipt, shelves = shelves_, files = std::move(files)] { *receipt = shelves->write(files); });
  return written ? *receipt : Receipt{.failure = no_answer};
}

std::vector<model::IncidentEntry> IncidentStore::list() {
  if (!shelves_->has_disk()) return shelves_->entries();
  std::unique_lock lock(mutex_);
  if (!refresh_ || refresh_->done()) {
    refresh_ = send([shelves = shelves_] { shelves->refresh_all(); }, std::chrono::seconds(1));
  }
  const auto refresh = refresh_;
  lock.unlock();
  lane_.help();
  if (refresh) refresh->wait();
  return shelves_->entries();
}

std::shared_ptr<const model::Incident> IncidentStore::find(const std::string& id) {
  IncidentShelves::Place place = shelves_->place_of(id);
  if (place.process.empty()) {
    list();
    place = shelves_->place_of(id);
  }
  if (place.process.empty() || place.in_memory) return place.in_memory;
  const auto found = std::make_shared<std::shared_ptr<const model::Incident>>();
  // A read that nobody waits for would take the place of a write.
  if (disk_is_behind() ||
      !finish_in_time([=, shelves = shelves_] { *found = shelves->read(place.process, id); })) {
    throw std::runtime_error(no_answer);
  }
  return *found;
}

}  // namespace threadvitals::watch
