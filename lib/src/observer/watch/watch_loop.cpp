#include "observer/watch/watch_loop.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "observer/source/live/live_process.hpp"
#include "observer/source/process_gone.hpp"
#include "observer/watch/incident_subject.hpp"
#include "observer/wording/examine.hpp"

namespace threadvitals::watch {
namespace {

/// However far the CPU budget is overdrawn, a process is looked at, and sampled, this often.
constexpr base::Clock::duration longest_tick = std::chrono::seconds(3);
constexpr base::Clock::duration longest_sample = std::chrono::seconds(30);
constexpr base::Clock::duration longest_settling = std::chrono::seconds(60);
/// A quiet process is read in full after this many ticks, since permissions and other processes may change.
constexpr unsigned quiet_ticks_per_reading = 60;
/// A process that has settled is scanned after this many ticks, in case the clock has missed something.
constexpr unsigned settled_ticks_per_scan = 10;
static_assert(quiet_ticks_per_reading % settled_ticks_per_scan == 0);
/// By then its waits have been read, and it is no process that merely wakes every few seconds.
constexpr unsigned quiet_ticks_to_rest = 6;
/// It takes two samples to show that a wait lasts.
constexpr unsigned samples_to_settle = 2;

Process::ScanResult readability(const std::string& unreadable, const LedgerFinder& finder) {
  return {.stacks_readable = unreadable.empty(),
          .ledger_problem = finder.problem(),
          .unchecked = unreadable.empty() ? "" : "the stacks could not be read (" + unreadable + ')'};
}

}  // namespace

WatchLoop::WatchLoop(std::shared_ptr<Process> process, Surroundings surroundings)
    : process_(std::move(process)),
      subject_(incident_subject(process_)),
      scanner_(*process_),
      sampler_(*process_),
      finder_(*process_),
      surroundings_(surroundings) {
  process_->set_inferred_pools(surroundings.service.inferred_pools());
}

void WatchLoop::prepare() {
  const std::lock_guard lock(prepare_mutex_);
  if (is_prepared_) return;
  process_->read_cpu_time();
  unreadable_ = live::why_unreadable(process_->pid());
  if (!process_->ledger()) finder_.look(base::Clock::now());
  Process::ScanResult first = readability(unreadable_, finder_);
  if (first.unchecked.empty()) first.unchecked = Process::not_looked_at;
  process_->publish(std::move(first));
  is_prepared_ = true;
}

template <class Step>
void WatchLoop::unless_finished(Step step) {
  const std::lock_guard lock(mutex_);
  if (surroundings_) step(*surroundings_);
}

void WatchLoop::finish(Ending ending) noexcept {
  unless_finished([&](const Surroundings& around) {
    around.listener.remove(*this);
    const auto ledger = process_->ledger();
    if (ledger) ledger->interrupt();
    try {
      process_->history().leave(process_->pid(), base::Clock::now());
      ServiceFindings& findings = around.service.findings();
      if (ledger) findings.report(subject_, ledger->take_events());
      findings.end(subject_,
                   {ending.died, ending.died && ledger && !ledger->exited_cleanly(), ending.signal});
    } catch (const std::exception& error) {
      around.log.error(error.what());
    }
    surroundings_.reset();
  });
}

void WatchLoop::sleep_until(base::Clock::time_point due) noexcept {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(due - base::Clock::now());
  if (left.count() > 0) ledger_->wait_for_events(left);
}

base::Clock::time_point WatchLoop::run(base::Clock::time_point now) noexcept {
  const bool ticks = now >= next_tick_;
  if (ticks) next_tick_ = process_->watched().beat_near(now + std::chrono::seconds(1));
  try {
    if (!is_prepared_) prepare();
    if (ticks || !ledger_) process_->read_cpu_time();
    if (ticks && skip_tick(now)) return next_tick_;
    follow_ledger(now);
    if (ticks) tick(now);
  } catch (const source::ProcessGone&) {
    // It is about to be detached.
  } catch (const std::exception& error) {
    process_->publish_failure(error.what());
    // The events may still be there, and would wake it again at once.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  // After an exec, the tick may have found another ledger.
  if (ledger_ != process_->ledger()) return now;
  return ledger_ || !finder_.is_eager() ? next_tick_ : std::min(next_tick_, finder_.due());
}

void WatchLoop::follow_ledger(base::Clock::time_point now) {
  if (!process_->ledger() && now >= finder_.due()) finder_.look(now);
  const std::shared_ptr<snapshot::PoolSource> ledger = process_->ledger();
  const bool is_new = std::exchange(ledger_, ledger) != ledger;
  unless_finished([&](const Surroundings& around) {
    if (is_new) {
      around.listener.remove(*this);
      // A `Monitor`'s one worker sleeps on the ledger itself, which spares its host a thread.
      is_listened_to_ = ledger && process_->pid() != ::getpid() && around.listener.add(*this, ledger);
    }
    if (ledger) around.service.findings().report(subject_, ledger->take_events());
  });
}

/// Most processes of a machine sleep for minutes, and merely walking their threads' records would be most of
/// the cost of watching.
bool WatchLoop::skip_tick(base::Clock::time_point now) {
  if (!is_settled_ || process_->cpu_time() != cpu_time_ || (quiet_ticks_ + 1) % settled_ticks_per_scan == 0 ||
      process_->briefing().is_wanted(now)) {
    is_settled_ = false;
    return false;
  }
  ++quiet_ticks_;
  process_->republish();
  unless_finished([&](const Surroundings& around) { around.service.add_pools_to_history(*process_, {}); });
  sample(now);
  return true;
}

void WatchLoop::tick(base::Clock::time_point now) {
  const base::CpuStopwatch stopwatch;
  const auto cpu_time = process_->cpu_time();
  const bool has_run = std::exchange(cpu_time_, cpu_time) != cpu_time || !cpu_time;
  quiet_ticks_ = has_run ? 0 : quiet_ticks_ + 1;
  if (has_run) quiet_samples_ = 0;

  const std::vector<model::Finding> findings = scan(has_run, now);
  // Last, so that they hold up no news.
  process_->briefing().refresh(findings, now, [this]() -> std::optional<model::Dump> {
    if (process_->is_capturing()) return std::nullopt;
    return process_->take_dump({.may_interrupt = false});
  });
  const base::Clock::duration pause = process_->watched().pay(stopwatch.elapsed(), now);
  next_tick_ = std::max(next_tick_, process_->watched().beat_near(now + std::min(pause, longest_tick)));
  sample(now);
  if (quiet_ticks_ == quiet_ticks_to_rest) process_->rest();
}

/// Publishes and reports the findings, and returns them.
std::vector<model::Finding> WatchLoop::scan(bool has_run, base::Clock::time_point now) {
  if (quiet_ticks_ % quiet_ticks_per_reading == 0) {
    finder_.check_for_exec(now);
    unreadable_ = live::why_unreadable(process_->pid());
  }
  const auto ledger = process_->ledger();
  snapshot::PoolSource::Reading reading = ledger ? ledger->sample(now) : snapshot::PoolSource::Reading();

  Process::ScanResult result = readability(unreadable_, finder_);
  result.findings = scanner_.scan(reading.pools, now);
  clients_.look(result, has_run, now);
  if (result.unchecked.empty()) result.unchecked = scanner_.unchecked();
  result.thread_growth = scanner_.thread_growth(now);
  const bool may_explain =
      !reading.pools.empty() || std::ranges::any_of(result.listeners, &model::Listener::waiting);
  result.throttled_share = has_run ? throttled_share(may_explain) : 0;
  process_->publish(result);
  // Mere time turns a wait into a stall, clients come without a thread running, and a pool's tasks age.
  const auto settling = std::min<base::Clock::duration>(process_->stall_after(), longest_settling);
  is_settled_ = quiet_ticks_ > quiet_ticks_to_rest &&
                std::chrono::seconds(quiet_ticks_ - quiet_ticks_to_rest) > settling && !ledger &&
                result.listeners.empty() && result.findings.empty() &&
                std::ranges::none_of(scanner_.tracker().threads(),
                                     [](const auto& thread) { return thread->suspicion.has_value(); });

  const model::Snapshot pools{.pools = std::move(reading.pools)};
  if (!pools.pools.empty()) std::ranges::move(wording::findings(pools), std::back_inserter(result.findings));
  unless_finished([&](const Surroundings& around) {
    ServiceFindings& findings = around.service.findings();
    for (const std::string& note : reading.notes) findings.note(note);
    findings.note(finder_.problem());
    model::PoolEvents events = ledger ? ledger->take_events() : model::PoolEvents();
    InferredPools& inferred = *around.service.inferred_pools();
    if (auto look = process_->threads().look_for_pools(process_->pid())) {
      look->is_target = !process_->is_descendant();
      inferred.update(std::move(*look));
    }
    inferred.tick(process_->pid(), result.listeners, result.findings, now);
    if (!process_->is_descendant())
      std::ranges::move(inferred.take_deaths(), std::back_inserter(events.deaths));
    around.service.add_pools_to_history(*process_, pools.pools);
    findings.report(subject_, {result.findings, pools.pools, result.unchecked.empty()}, std::move(events));
    around.incidents.retry();
  });

  if (!std::exchange(has_noted_unreadable_, !unreadable_.empty()) && !unreadable_.empty()) {
    // A snapshot's notes say what is missing, and how to grant it.
    const model::Dump dump =
        process_->take_dump({.running_threads = false, .only_threads = {process_->pid()}});
    unless_finished([&](const Surroundings& around) {
      for (const std::string& note : dump.snapshot.notes) around.service.findings().note(note);
    });
  }
  return std::move(result.findings);
}

void WatchLoop::sample(base::Clock::time_point now) {
  history::Store& history = process_->history();
  if (!history.takes_samples()) return;
  if (quiet_samples_ >= samples_to_settle && quiet_ticks_ % quiet_ticks_per_reading != 0) {
    history.repeat(process_->pid(), now);
    return history.trim(process_->history_bytes(), now);
  }
  if (now < next_sample_) return history.skip(now);
  const base::CpuStopwatch stopwatch;
  sampler_.sample(scanner_.tracker(), scanner_.has_swept(), now);
  next_sample_ = now + std::min(process_->watched().pay(stopwatch.elapsed(), now), longest_sample);
  if (quiet_ticks_ > 0 && scanner_.has_swept() && sampler_.is_up_to_date()) ++quiet_samples_;
}

double WatchLoop::throttled_share(bool is_wanted) {
  constexpr std::size_t window = 5;
  const auto now =
      is_wanted ? proc::read_throttling("/proc/" + std::to_string(process_->pid())) : std::nullopt;
  if (!now || (!throttling_.empty() && now->periods < throttling_.back().periods)) throttling_.clear();
  if (!now) return 0;
  if (throttling_.size() > window) throttling_.erase(throttling_.begin());
  throttling_.push_back(*now);
  return proc::throttled_share(throttling_.front(), *now);
}

}  // namespace threadvitals::watch
