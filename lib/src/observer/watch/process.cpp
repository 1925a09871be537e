#include "observer/watch/process.hpp"

#include <unistd.h>

#include <functional>

#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/snapshot/take_dump.hpp"
#include "observer/source/live/live_process.hpp"
#include "observer/wording/examine.hpp"

namespace threadvitals::watch {
namespace {

/// What was proven stays true. Any other finding may have cleared unseen.
void mark_unchecked(Process::ScanResult& result, std::string reason) {
  result.unchecked = std::move(reason);
  std::erase_if(result.findings, std::not_fn(model::will_not_clear));
}

}  // namespace

Process::Process(std::shared_ptr<incident::ProcessRecord> record, pid_t pid, const ObserverOptions& options,
                 GroupNamer namer, const std::shared_ptr<history::Store>& history, bool is_descendant)
    : record_(std::move(record)),
      pid_(pid),
      is_descendant_(is_descendant),
      open_source_(options.source ? options.source : live::opener(pid, options.dump_signal)),
      stall_after_(options.stall_after),
      exhausted_after_(options.exhausted_after),
      listeners_(options.source ? nullptr : std::make_shared<live::Listeners>(pid, options.networks)),
      for_terminal_(options.for_terminal),
      crosses_users_(options.crosses_users),
      watched_(options.watched),
      snapshotter_({.debug_directories = options.debug_directories,
                    .source = open_source_,
                    .shared = pid == ::getpid() ? nullptr : options.tables}),
      threads_(open_source_, std::move(namer)),
      history_(history && (is_descendant || history->succeed(pid, recent_owner(), base::Clock::now()))
                   ? history
                   : std::make_shared<history::Store>(
                         model::Snapshot{.pid = pid, .process = record_->name, .owner = recent_owner()},
                         options.history)) {
  if (clockid_t clock{}; !options.source && ::clock_getcpuclockid(pid, &clock) == 0) cpu_clock_ = clock;
  if (is_descendant_) history_->join(pid_);
  watched_->add(pid_);
}

Process::~Process() {
  // Only now, when its last incident has been written. Otherwise the history is about to be freed.
  if (history_.use_count() > 1) history_->shrink();
  watched_->remove(pid_);
}

std::optional<std::chrono::nanoseconds> Process::cpu_time_now() const {
  timespec time{};
  if (!cpu_clock_ || ::clock_gettime(*cpu_clock_, &time) != 0) return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::shared_ptr<snapshot::PoolSource> Process::ledger() const {
  const std::lock_guard lock(mutex_);
  return ledger_;
}

void Process::set_ledger(std::shared_ptr<snapshot::PoolSource> ledger) {
  owner_.read();
  const std::lock_guard lock(mutex_);
  ledger_.swap(ledger);
}

snapshot::PoolSource::Reading Process::read_pools() const {
  const auto source = ledger();
  return source ? source->read() : snapshot::PoolSource::Reading();
}

void Process::publish(ScanResult scan_result) {
  if (scan_result.findings.empty()) has_crossed_users_ = false;
  scan_result.shows_other_user = has_crossed_users_;
  owner_.read_if_changed(cpu_time_);
  const std::lock_guard lock(mutex_);
  scan_result_ = std::move(scan_result);
  published_ = base::Clock::now();
}

void Process::republish() {
  const std::lock_guard lock(mutex_);
  published_ = base::Clock::now();
}

void Process::publish_failure(const char* cause) noexcept try {
  const std::lock_guard lock(mutex_);
  mark_unchecked(scan_result_, std::string("the last look at it failed (") + cause + ')');
  published_ = base::Clock::now();
} catch (const std::bad_alloc&) {
  // The last result then goes stale.
}

bool Process::has_been_looked_at() const {
  const std::lock_guard lock(mutex_);
  return scan_result_.unchecked != not_looked_at;
}

Process::ScanResult Process::scan_result(base::Clock::time_point now) const {
  const bool is_blocked = capture_turn_.is_blocked();
  const std::lock_guard lock(mutex_);
  ScanResult result = scan_result_;
  if (is_blocked) {
    mark_unchecked(result, capture_is_blocked);
  } else if (const std::chrono::duration<double> age = now - published_; age > stale_after) {
    mark_unchecked(result, "no look at it has ended for " + model::duration_text(age.count()) +
                               ", as when its files are on a mount that hangs");
  }
  return result;
}

model::ProcessStatus Process::status(bool with_groups, base::Clock::time_point now) {
  snapshot::PoolSource::Reading reading = read_pools();
  ScanResult known = scan_result(now);
  model::Snapshot pools{.pools = std::move(reading.pools)};
  // The ledger shows that a pool has recovered before the next scan does.
  std::erase_if(known.findings, [&](const model::Finding& finding) {
    const model::Pool* pool = model::pool_named(pools, finding.pool);
    return finding.kind == model::Kind::starvation &&
           (pool == nullptr ||
            !(finding.proven ? pool->active >= pool->threads : diagnose::may_starve(*pool)));
  });
  for (model::Finding& finding : wording::findings(pools)) known.findings.push_back(std::move(finding));

  model::ProcessStatus status{.pid = pid_,
                              .stacks_readable = known.stacks_readable,
                              .pools = std::move(pools.pools),
                              .ledger_overflow = reading.overflow,
                              .findings = std::move(known.findings)};
  status.unchecked = std::move(known.unchecked);
  status.listeners = std::move(known.listeners);
  status.locks_readable = locks_readable_;
  if (!known.shows_other_user) status.owner = recent_owner();
  briefing_.add_to(status);
  if (with_groups) status.groups = threads_.groups(status.pools, now);
  return status;
}

model::Dump Process::take_dump(snapshot::Request request, std::optional<base::Clock::time_point> now) {
  capture_turn_.lock(request.lines);
  std::unique_lock turn(capture_turn_, std::adopt_lock);
  const std::optional<uid_t> owner = owner_.read();
  request.stall_after = stall_after_;
  request.exhausted_after = exhausted_after_;
  // The scanner comes back to a young cycle.
  request.may_linger = for_terminal_ && request.running_threads && !request.brief && !has_been_looked_at();
  if (for_terminal_) request.may_interrupt = false;
  // Whoever may see this process's dump must not see another user's code in it.
  // Scans, which give their time, may cross to one. Other dumps do so only once that has shown a finding, so
  // that a healthy service keeps its owner.
  const bool may_cross = crosses_users_ && (now || scan_result().shows_other_user);
  bool has_crossed = false;
  request.may_read = [&](pid_t other) {
    if (request.brief || (!for_terminal_ && !watched_->contains(other))) return false;
    if (for_terminal_ || owner.value_or(0) == 0 || ProcessOwner(other).read() == owner) return true;
    has_crossed = may_cross;
    return may_cross;
  };
  // Counted from the start of the dump, so that no wait is overstated.
  request.annotate = [&, start = now.value_or(base::Clock::now())](model::Thread& thread) {
    threads_.annotate(thread, start, request.may_linger);
    if (inferred_pools_ && model::waits_in_open(thread))
      thread.wait->holds_up_others = inferred_pools_->is_in_full_pool(pid_, thread.id);
  };

  const auto complete = [&](model::Snapshot& snapshot) {
    if (has_crossed && now) has_crossed_users_ = true;
    // An incident has the service's history in it, and the sentence of the finding that a scan has raised.
    if (!has_crossed && !has_crossed_users_ && owner_.read() == owner && !history_->has_mixed_owners())
      snapshot.owner = owner;
    // The dump goes by the service's name, so this is what tells which program it is of.
    if (is_descendant_ && snapshot.title.empty()) snapshot.title = main_thread_name();
    locks_readable_ = snapshot.locks_readable;
    const ScanResult known = scan_result();
    if (!known.ledger_problem.empty()) snapshot.notes.push_back(known.ledger_problem);
    if (known.throttled_share > 0) snapshot.throttled_share = known.throttled_share;
    snapshot.thread_growth = known.thread_growth;
    snapshot.ended_threads = threads_.ended_threads(base::Clock::now());
    if (inferred_pools_ && !is_descendant_ && request.running_threads) {
      inferred_pools_->add_to(snapshot.pools, base::Clock::now());
      snapshot.killed_workers = inferred_pools_->recent_deaths();
    }
  };
  model::Dump dump = snapshot::take_dump(
      snapshotter_, request,
      {record_->name, read_pools(), complete, request.running_threads ? listeners_ : nullptr});
  turn.unlock();
  for (model::Finding& finding : dump.findings) finding.shows_other_user = has_crossed;
  // The scanner's dumps leave running threads out, and nobody reads their summaries.
  if (request.running_threads && history_->takes_samples()) history_->add_unusual(dump);
  return dump;
}

model::Dump Process::take_dump_or_give_up(const snapshot::Request& request) {
  // A `Monitor` leaves no thread behind in its host, and a thread cannot keep an unshared object alive.
  if (pid_ == ::getpid() || weak_from_this().expired()) return take_dump(request);
  base::Errand<model::Dump> capture([self = shared_from_this(), request] { return self->take_dump(request); },
                                    capture_patience(request.lines));
  if (!capture.wait()) throw std::runtime_error(capture_is_blocked);
  return capture.take();
}

std::string Process::main_thread_name() const {
  const auto info = open_source()->thread_info(pid_);
  return info && info->name != record_->name.substr(0, info->name.size()) ? info->name : "";
}

bool Process::is_capturing() { return !std::unique_lock(capture_turn_, std::try_to_lock); }

std::optional<model::Snapshot> Process::take_sample(std::vector<int> ids, base::Clock::time_point now) {
  const std::unique_lock turn(capture_turn_, std::try_to_lock);
  if (!turn) return std::nullopt;
  snapshot::Request request{.only_threads = std::move(ids), .brief = true, .may_linger = false};
  request.annotate = [this, now](model::Thread& thread) { threads_.annotate(thread, now); };
  request.may_interrupt = false;
  return snapshotter_.take(request, read_pools().pools);
}

void Process::rest() {
  constexpr std::size_t few_processes = 32;
  const std::unique_lock turn(capture_turn_, std::try_to_lock);
  if (turn && watched_->count() > few_processes) snapshotter_.forget_modules();
}

model::Snapshot Process::ledger_snapshot() const {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  snapshot::PoolSource::Reading reading = read_pools();
  return {.time = std::chrono::system_clock::now(),
          .host = host.data(),
          .pid = pid_,
          .process = record_->name,
          .pools = std::move(reading.pools),
          .notes = std::move(reading.notes),
          .unchecked = "it has no stacks",
          .owner = has_crossed_users_ || history_->has_mixed_owners() ? std::nullopt : recent_owner()};
}

std::shared_ptr<const model::Dump> Process::requested_dump(bool lines) {
  SharedDump& shared = shared_dumps_.at(lines ? 1 : 0);
  const std::uint64_t begun_before = shared.begun;
  ++shared.callers;
  const std::lock_guard turn(shared.turn);
  --shared.callers;
  std::shared_ptr<const model::Dump> dump = std::move(shared.latest);
  if (!dump || shared.begun == begun_before) {
    ++shared.begun;
    try {
      dump = std::make_shared<const model::Dump>(take_dump_or_give_up({.lines = lines}));
    } catch (const std::exception&) {
      ++record_->dump_failures;
      throw;
    }
    ++record_->requested_dumps;
  }
  if (shared.callers > 0) shared.latest = dump;
  return dump;
}

}  // namespace threadvitals::watch
