#include "observer/watch/process.hpp"

#include <unistd.h>

#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"

namespace threadvitals::watch {

Process::Process(std::shared_ptr<incident::ProcessRecord> record, pid_t pid, const ObserverOptions& options,
                 GroupNamer namer)
    : record_(std::move(record)),
      pid_(pid),
      snapshotter_(
          {.pid = pid, .signal = options.dump_signal, .debug_directories = options.debug_directories}),
      threads_(pid, std::move(namer)) {}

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
  owner_.read();
  const std::lock_guard lock(mutex_);
  scan_result_ = std::move(scan_result);
}

Process::ScanResult Process::scan_result() const {
  const std::lock_guard lock(mutex_);
  return scan_result_;
}

model::ProcessStatus Process::status(bool with_groups) {
  snapshot::PoolSource::Reading reading = read_pools();
  ScanResult known = scan_result();
  model::Snapshot pools{.pools = std::move(reading.pools)};
  // The ledger shows that a pool has recovered before the next scan does.
  std::erase_if(known.findings, [&](const model::Finding& finding) {
    const model::Pool* pool = model::pool_named(pools, finding.pool);
    return finding.kind == model::Kind::starvation && (pool == nullptr || !diagnose::may_starve(*pool));
  });
  for (model::Finding& finding : diagnose::findings(pools)) known.findings.push_back(std::move(finding));

  model::ProcessStatus status{.pid = pid_,
                              .stacks_readable = known.stacks_readable,
                              .pools = std::move(pools.pools),
                              .ledger_overflow = reading.overflow,
                              .findings = std::move(known.findings)};
  status.owner = owner_.read();
  if (with_groups) status.groups = threads_.groups(status.pools, base::Clock::now());
  return status;
}

model::Snapshot Process::take_snapshot(const snapshot::Request& request) {
  const std::lock_guard turn(capture_turn_);
  const std::optional<uid_t> owner = owner_.read();
  snapshot::PoolSource::Reading reading = read_pools();
  model::Snapshot snapshot = snapshotter_.take(request, std::move(reading.pools));
  snapshot.process = record_->name;
  if (owner_.read() == owner) snapshot.owner = owner;
  snapshot.notes.insert(snapshot.notes.end(), reading.notes.begin(), reading.notes.end());
  const ScanResult known = scan_result();
  if (!known.ledger_problem.empty()) snapshot.notes.push_back(known.ledger_problem);
  snapshot.throttled_share = known.throttled_share;
  // Counted back to when the first stack was copied, so that no wait is overstated.
  const auto since_capture = std::chrono::system_clock::now() - snapshot.time;
  threads_.annotate(snapshot, base::Clock::now() - std::max(since_capture, base::Clock::duration::zero()));
  return snapshot;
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
          .owner = owner_.read()};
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
      dump = std::make_shared<const model::Dump>(diagnose::examine(take_snapshot({.lines = lines})));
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
