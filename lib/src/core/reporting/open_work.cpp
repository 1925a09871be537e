#include "core/reporting/open_work.hpp"

#include <algorithm>
#include <mutex>
#include <thread>
#include <vector>

#include <threadvitals/drain.hpp>

#include "core/reporting/log.hpp"
#include "core/threading/deadline.hpp"
#include "ledger/per_process.hpp"

namespace threadvitals::pool {
namespace {

struct WorkSources {
  struct Source {
    std::weak_ptr<void> owner;
    std::function<OpenWork()> step;
  };
  std::mutex mutex;
  std::vector<Source> all;
};

std::vector<OpenWork> read_open_work() {
  WorkSources& sources = ledger::PerProcess<WorkSources>::get();
  std::unique_lock lock(sources.mutex);
  const std::vector<WorkSources::Source> copy = sources.all;
  lock.unlock();
  std::vector<OpenWork> work;
  for (const auto& [owner, step] : copy) {
    if (const auto kept = owner.lock()) work.push_back(step());
  }
  return work;
}

bool has_tasks(const OpenWork& work) { return work.running + work.queued + work.delayed > 0; }

void log_open_work(const OpenWork& work) {
  log_warning(work.pool, "drain",
              "drain timed out, and pool " + work.pool + " has tasks left: " + std::to_string(work.running) +
                  " running, " + std::to_string(work.queued) + " queued, " + std::to_string(work.delayed) +
                  " delayed");
}

}  // namespace

void add_to_drain(std::weak_ptr<void> owner, std::function<OpenWork()> step) {
  WorkSources& sources = ledger::PerProcess<WorkSources>::get();
  const std::lock_guard lock(sources.mutex);
  if (sources.all.size() == sources.all.capacity())
    std::erase_if(sources.all, [](const WorkSources::Source& each) { return each.owner.expired(); });
  sources.all.push_back({std::move(owner), std::move(step)});
}

}  // namespace threadvitals::pool

// It polls, so that tasks pay nothing for it. One pass is no proof, since a task may meanwhile move to a pool
// that has been read.
bool threadvitals::drain(std::chrono::duration<double> timeout) {
  constexpr std::chrono::milliseconds pause(2);
  const auto deadline = pool::deadline_after(timeout);
  for (;; std::this_thread::sleep_for(pause)) {
    const bool is_last_try = std::chrono::steady_clock::now() >= deadline;
    const std::vector<pool::OpenWork> first = pool::read_open_work();
    const std::vector<pool::OpenWork> second = pool::read_open_work();
    if (first == second && std::ranges::none_of(second, pool::has_tasks)) return true;
    if (!is_last_try) continue;
    for (const pool::OpenWork& work : second) {
      if (pool::has_tasks(work)) pool::log_open_work(work);
    }
    if (std::ranges::none_of(second, pool::has_tasks))
      pool::log_warning({}, "drain", "drain timed out, because new tasks kept coming");
    return false;
  }
}
