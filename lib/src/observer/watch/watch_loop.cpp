#include "observer/watch/watch_loop.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "observer/base/own_thread.hpp"
#include "observer/source/live/live_process.hpp"
#include "observer/source/process_gone.hpp"
#include "observer/waits/confirmation.hpp"
#include "observer/watch/incident_subject.hpp"
#include "observer/watch/last_thread.hpp"
#include "observer/wording/examine.hpp"

namespace threadvitals::watch {

WatchLoop::WatchLoop(std::shared_ptr<Process> process, std::shared_ptr<ServiceFindings> findings,
                     Incidents& incidents, base::Log& log)
    : process_(std::move(process)),
      log_(log),
      incidents_(incidents),
      findings_(std::move(findings)),
      subject_(incident_subject(process_)),
      scanner_(*process_),
      sampler_(*process_),
      finder_(*process_) {
  if (!process_->ledger()) finder_.look(base::Clock::now());
  Process::ScanResult first = what_is_readable();
  if (first.unchecked.empty()) first.unchecked = Process::not_looked_at;
  process_->publish(std::move(first));
  thread_ = base::start_own_thread("tv-watch", [this] { run(); });
}

void WatchLoop::finish(Ending ending) noexcept {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    stop_.notify_all();
    if (const auto ledger = process_->ledger()) ledger->interrupt();
  }
  thread_.join();
  try {
    process_->history().end_at(base::Clock::now());
    take_events();
    const auto ledger = process_->ledger();
    findings_->end(subject_,
                   {ending.died, ending.died && ledger && !ledger->exited_cleanly(), ending.signal});
  } catch (const std::exception& error) {
    log_.error(error.what());
  }
}

bool WatchLoop::sleep_until(base::Clock::time_point time) {
  std::unique_lock lock(mutex_);
  const auto ledger = process_->ledger();
  if (!ledger) return !stop_.wait_until(lock, time, [this] { return stopping_; });
  if (stopping_) return false;
  lock.unlock();
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(time - base::Clock::now());
  if (left.count() > 0) ledger->wait_for_events(left);
  lock.lock();
  return !stopping_;
}

void WatchLoop::run() {
  constexpr std::chrono::seconds period{1};
  base::Clock::time_point next_tick = base::Clock::now();
  while (sleep_until(process_->ledger() ? next_tick : std::min(next_tick, finder_.due()))) {
    try {
      const base::Clock::time_point now = base::Clock::now();
      const bool ticks = now >= next_tick;
      if (ticks) next_tick = now - next_tick < period ? next_tick + period : now + period;
      if (!process_->ledger() && now >= finder_.due()) finder_.look(now);
      take_events();
      if (ticks) tick(now);
    } catch (const source::ProcessGone&) {
      // It is about to be detached.
    } catch (const std::exception& error) {
      process_->publish_failure(error.what());
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

void WatchLoop::take_events() {
  if (const auto ledger = process_->ledger()) findings_->report(subject_, ledger->take_events());
}

void WatchLoop::tick(base::Clock::time_point now) {
  if (process_->pid() == ::getpid()) exit_if_only_own_threads_are_left();
  finder_.check_for_exec(now);
  const auto ledger = process_->ledger();
  snapshot::PoolSource::Reading reading = ledger ? ledger->sample(now) : snapshot::PoolSource::Reading();
  for (const std::string& note : reading.notes) findings_->note(note);
  findings_->note(finder_.problem());

  Process::ScanResult scan_result = what_is_readable();
  scan_result.findings = scanner_.scan(reading.pools, now);
  if (scan_result.unchecked.empty()) scan_result.unchecked = scanner_.unchecked();
  if (!first_look_is_over(now) && scan_result.unchecked.empty() && scan_result.findings.empty())
    scan_result.unchecked = Process::not_looked_at;
  scan_result.thread_growth = scanner_.thread_growth(now);
  scan_result.throttled_share = throttled_share(reading.pools);
  const bool newly_unreadable =
      std::exchange(stacks_readable_, scan_result.stacks_readable) && !stacks_readable_;
  process_->publish(scan_result);
  const model::Snapshot pools{.pools = std::move(reading.pools)};
  for (model::Finding& finding : wording::findings(pools)) scan_result.findings.push_back(std::move(finding));
  process_->history().add_pools(pools.pools, std::chrono::system_clock::now(), process_->history_bytes());
  findings_->report(subject_, {scan_result.findings, pools.pools, scan_result.unchecked.empty()},
                    ledger ? ledger->take_events() : model::PoolEvents());
  incidents_.retry();

  if (newly_unreadable) {
    // A snapshot's notes say what is missing, and how to grant it.
    const auto snapshot =
        process_->take_dump({.running_threads = false, .only_threads = {process_->pid()}}).snapshot;
    for (const std::string& note : snapshot.notes) findings_->note(note);
  }
  // Last, so that they hold up no news.
  sampler_.sample(scanner_.tracker(), scanner_.has_swept(), now);
  process_->briefing().refresh(scan_result.findings, now, [this]() -> std::optional<model::Dump> {
    if (process_->is_capturing()) return std::nullopt;
    return process_->take_dump({.may_interrupt = false});
  });
}

/// One scan cannot tell a hang from a wait that has just begun. So the first look lasts until every wait is
/// known to be harmless, or has had the time to become a finding.
bool WatchLoop::first_look_is_over(base::Clock::time_point now) {
  if (!first_scan_) first_scan_ = now;
  const auto may_be_hung = [](const auto& entry) {
    const WaitTracker::Tracked& thread = entry.second;
    const auto* known = thread.knowledge();
    return thread.call && thread.call->stack_pointer != 0 &&
           (thread.owner != 0 || model::is_lock(thread.kind) || known == nullptr || known->may_matter);
  };
  has_looked_ = has_looked_ ||
                now - *first_scan_ > std::chrono::duration<double>(waits::settling_seconds + 0.5) ||
                std::ranges::none_of(scanner_.tracker().threads(), may_be_hung);
  return has_looked_;
}

Process::ScanResult WatchLoop::what_is_readable() const {
  const std::string problem = live::why_unreadable(process_->pid());
  return {.stacks_readable = problem.empty(),
          .ledger_problem = finder_.problem(),
          .unchecked = problem.empty() ? "" : "the stacks could not be read (" + problem + ')'};
}

double WatchLoop::throttled_share(const std::vector<model::Pool>& pools) {
  constexpr std::size_t window = 5;
  const auto now =
      pools.empty() ? std::nullopt : proc::read_throttling("/proc/" + std::to_string(process_->pid()));
  if (!now || (!throttling_.empty() && now->periods < throttling_.back().periods)) throttling_.clear();
  if (!now) return 0;
  if (throttling_.size() > window) throttling_.pop_front();
  throttling_.push_back(*now);
  const proc::Throttling& then = throttling_.front();
  if (now->periods == then.periods || now->throttled_periods < then.throttled_periods) return 0;
  return static_cast<double>(now->throttled_periods - then.throttled_periods) /
         static_cast<double>(now->periods - then.periods);
}

}  // namespace threadvitals::watch
