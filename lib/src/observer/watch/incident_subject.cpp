#include "observer/watch/incident_subject.hpp"

#include <chrono>
#include <utility>

#include "observer/source/live/proc/task_folder.hpp"
#include "observer/source/process_gone.hpp"
#include "observer/wording/examine.hpp"

namespace threadvitals::watch {
namespace {

std::optional<model::Time> start_time_of(pid_t pid) {
  const auto stat = proc::TaskFolder(pid).stat(pid);
  if (!stat) return std::nullopt;
  const std::chrono::duration<double> age(proc::age_in_seconds(*stat));
  return std::chrono::system_clock::now() - std::chrono::round<model::Time::duration>(age);
}

class LiveSubject final : public incident::Subject {
 public:
  explicit LiveSubject(std::shared_ptr<Process> process)
      : process_(std::move(process)), start_time_(start_time_of(process_->pid())) {}

  incident::ProcessRecord& record() const override { return process_->record(); }
  int pid() const override { return process_->pid(); }
  std::optional<model::Time> start_time() const override { return start_time_; }
  std::vector<model::Pool> pools() const override { return process_->read_pools().pools; }

  std::optional<model::Dump> take_dump(const std::string& first_pool) override {
    try {
      return process_->take_dump_or_give_up({.first_pool = first_pool});
    } catch (const source::ProcessGone&) {
      return std::nullopt;
    }
  }

  model::Dump dump_without_stacks() const override { return wording::examine(process_->ledger_snapshot()); }

  std::optional<std::vector<int>> unmoved_threads(const model::Snapshot& snapshot) const override {
    const auto source = process_->open_source();
    std::optional<std::vector<int>> unmoved;
    for (const model::Thread& thread : snapshot.threads) {
      const auto schedstat = source->run_counts(thread.id);
      if (!schedstat) continue;
      if (!unmoved) unmoved.emplace();
      if (has_not_run(thread, *schedstat)) unmoved->push_back(thread.id);
    }
    return unmoved;
  }

  std::vector<model::PoolHistory> pool_history(const std::string& pool) const override {
    return process_->history().last_minute_of(pool);
  }

  std::optional<model::History> thread_history(model::Time since, model::Time until) const override {
    model::History history = process_->history().read({.since = since, .until = until});
    if (history.threads.empty()) return std::nullopt;
    history.pools = {};
    return history;
  }

 private:
  const std::shared_ptr<Process> process_;
  const std::optional<model::Time> start_time_;
};

}  // namespace

std::shared_ptr<incident::Subject> incident_subject(std::shared_ptr<Process> process) {
  return std::make_shared<LiveSubject>(std::move(process));
}

}  // namespace threadvitals::watch
