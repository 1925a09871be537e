#include "top/survey.hpp"

#include <algorithm>
#include <csignal>
#include <ctime>
#include <stdexcept>
#include <thread>

#include "observer/base/clock.hpp"
#include "observer/base/file.hpp"
#include "observer/model/spelling.hpp"
#include "observer/snapshot/take_dump.hpp"
#include "observer/source/live/live_process.hpp"
#include "observer/source/live/proc/task_folder.hpp"

namespace threadvitals::agent {

/// Totals that only rise.
struct Totals {
  base::Clock::time_point time;
  double cpu_seconds = 0;
  std::map<int, double> cpu_by_thread;
  std::map<std::uint64_t, PoolRates> by_pool;
};

namespace {

constexpr std::size_t most_surveyed = 256;

Totals read_totals(pid_t pid, const std::vector<model::Pool>& pools) {
  Totals totals{base::Clock::now()};
  clockid_t clock = 0;
  timespec used{};
  if (::clock_getcpuclockid(pid, &clock) == 0 && ::clock_gettime(clock, &used) == 0)
    totals.cpu_seconds = static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
  const auto source = live::opener(pid)();
  for (const pid_t id : source->list_threads().value_or(std::vector<pid_t>())) {
    if (const auto counts = source->run_counts(id))
      totals.cpu_by_thread[id] = static_cast<double>(counts->cpu_nanoseconds) / 1e9;
  }
  for (const model::Pool& pool : pools) {
    const model::Rejections& rejected = pool.rejected;
    totals.by_pool[pool.id] = {
        static_cast<double>(pool.completed),
        static_cast<double>(rejected.exhausted + rejected.shutdown + rejected.spawn_failed)};
  }
  return totals;
}

/// Whether each thread that is left has been told to end, or has given up its memory. That can take a while.
bool is_dying(pid_t pid) {
  const proc::TaskFolder tasks(pid);
  const auto ids = base::list_numbers(base::path_of(pid, "task"));
  return ids && std::ranges::all_of(*ids, [&](pid_t id) {
           const auto status = tasks.status(id);
           if (!status) return !base::ran_short();
           const bool killed = ((status->pending_signals >> (SIGKILL - 1)) & 1U) != 0;
           return killed || base::read_file(base::path_of(id, "statm")).value_or("").starts_with("0 ");
         });
}

/// What was not there before has counted from zero.
void set_rates(ProcessSurvey& survey, Totals& before, const Totals& now) {
  const double seconds = std::chrono::duration<double>(now.time - before.time).count();
  const auto rate = [seconds](double earlier, double later) {
    return std::max(later - earlier, 0.0) / seconds;
  };
  survey.cpu = rate(before.cpu_seconds, now.cpu_seconds);
  for (const auto& [id, used] : now.cpu_by_thread)
    survey.cpu_by_thread[id] = std::min(rate(before.cpu_by_thread[id], used), 1.0);
  for (const auto& [id, counts] : now.by_pool) {
    const PoolRates& earlier = before.by_pool[id];
    survey.rates_by_pool[id] = {rate(earlier.completions, counts.completions),
                                rate(earlier.rejections, counts.rejections)};
  }
}

}  // namespace

class Surveyor::Surveyed {
 public:
  Surveyed(Target target, const SurveyOptions& options)
      : target_(std::move(target)),
        stall_after_(options.stall_after),
        snapshotter_({.pid = target_.pid, .debug_directories = options.debug_directories}),
        totals_(read_totals(target_.pid, read_pools().pools)) {}

  pid_t pid() const { return target_.pid; }
  std::string text() const { return target_.name + " (pid " + std::to_string(target_.pid) + ')'; }

  bool ended() const {
    const auto stat = stat_of(target_.pid);
    return !stat || stat->start_ticks != target_.start_ticks || has_ended(*stat) ||
           (!stat->kernel_thread && is_dying(target_.pid));
  }

  ProcessSurvey take() {
    std::this_thread::sleep_until(totals_.time + shortest_survey_interval);
    snapshot::PoolSource::Reading pools = read_pools();
    ProcessSurvey survey;
    Totals totals = read_totals(target_.pid, pools.pools);
    set_rates(survey, totals_, totals);
    totals_ = std::move(totals);

    const snapshot::Request request{
        .stall_after = stall_after_, .may_read = [](pid_t) { return true; }, .may_interrupt = false};
    survey.dump = snapshot::take_dump(snapshotter_, request, {target_.name, std::move(pools)});
    return survey;
  }

 private:
  /// The ledger is looked for each time, since a first pool or an exec brings a new one.
  snapshot::PoolSource::Reading read_pools() const {
    try {
      const auto pools = snapshot::PoolSource::of_process(target_.pid);
      return pools ? pools->read() : snapshot::PoolSource::Reading{};
    } catch (const std::runtime_error& error) {
      return {.notes = {error.what()}};
    }
  }

  const Target target_;
  const std::chrono::milliseconds stall_after_;
  snapshot::Snapshotter snapshotter_;
  Totals totals_;
};

Surveyor::Surveyor(SurveyOptions options) : options_(std::move(options)), finder_(options_.selection) {
  TargetFinder::Found found = finder_.find({});
  if (!found.absences.empty()) throw std::runtime_error(found.absences.front());
  follow(std::move(found.targets));
}

Surveyor::~Surveyor() = default;

void Surveyor::follow(std::vector<Target> targets) {
  for (Target& target : targets) {
    if (surveyed_.size() < most_surveyed) {
      surveyed_.push_back(std::make_unique<Surveyed>(std::move(target), options_));
    } else {
      overflowed_ = true;
    }
  }
}

Survey Surveyor::take() {
  // An exception may have cut the last call short.
  std::erase(surveyed_, nullptr);
  std::set<pid_t> known;
  for (const auto& process : surveyed_) known.insert(process->pid());
  follow(finder_.find(known).targets);

  Survey survey;
  for (std::unique_ptr<Surveyed>& process : surveyed_) {
    std::optional<ProcessSurvey> taken;
    std::string failure;
    try {
      if (!process->ended()) taken = process->take();
    } catch (const std::runtime_error& error) {
      failure = error.what();
    }
    // What was read of a process as it ended is only a part.
    if (process->ended()) {
      last_exit_ = process->text() + " has exited.";
      last_exit_time_ = base::Clock::now();
      process.reset();
    } else if (taken) {
      survey.processes.push_back(std::move(*taken));
    } else {
      survey.notices.push_back(process->text() + " cannot be read: " + failure);
    }
  }
  std::erase(surveyed_, nullptr);

  if (!last_exit_.empty() &&
      (surveyed_.empty() || base::Clock::now() < last_exit_time_ + std::chrono::minutes(1)))
    survey.notices.push_back(last_exit_);
  if (overflowed_)
    survey.notices.push_back("More than " + std::to_string(most_surveyed) +
                             " processes have matched. Some are not shown.");
  return survey;
}

}  // namespace threadvitals::agent
