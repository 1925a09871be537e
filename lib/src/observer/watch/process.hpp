#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "observer/history/store.hpp"
#include "observer/incident/process_record.hpp"
#include "observer/model/process_status.hpp"
#include "observer/snapshot/pools/pool_source.hpp"
#include "observer/snapshot/snapshotter.hpp"
#include "observer/source/live/listeners.hpp"
#include "observer/watch/briefing.hpp"
#include "observer/watch/capture_turn.hpp"
#include "observer/watch/observer_options.hpp"
#include "observer/watch/process_owner.hpp"
#include "observer/watch/thread_table.hpp"

namespace threadvitals::watch {

/// One watched process, as the watch loop, the recorder and requests share it. Any thread may call any
/// member.
class Process : public std::enable_shared_from_this<Process> {
 public:
  static constexpr const char* not_looked_at = "the first look at it is not over yet";
  /// Looks are a second apart, and one at a very large process takes a few.
  static constexpr std::chrono::seconds stale_after{8};

  /// What the watch loop has learnt, for the others to use.
  struct ScanResult {
    /// Those that need stacks: deadlocks, abandoned locks, starvation and stalls.
    std::vector<model::Finding> findings;
    bool stacks_readable = true;
    double throttled_share = 0;
    /// Why its ledger cannot be read.
    std::string ledger_problem;
    /// As in `model::Snapshot`.
    std::string unchecked = not_looked_at;
    std::optional<model::ThreadGrowth> thread_growth;
    std::vector<model::Listener> listeners;
    /// The findings may show another user's code, so the process has no owner while they hold.
    bool shows_other_user = false;
  };

  /// A descendant joins the service's history. A target carries it on, or starts one.
  Process(std::shared_ptr<incident::ProcessRecord> record, pid_t pid, const ObserverOptions& options,
          GroupNamer namer, const std::shared_ptr<history::Store>& history = nullptr,
          bool is_descendant = false);

  ~Process();

  pid_t pid() const { return pid_; }
  std::unique_ptr<source::ProcessSource> open_source() const { return open_source_(); }
  std::chrono::milliseconds stall_after() const { return stall_after_; }
  std::chrono::milliseconds exhausted_after() const { return exhausted_after_; }
  /// Null if the process is not read through /proc.
  const std::shared_ptr<live::Listeners>& listeners() const { return listeners_; }
  bool is_capturing();
  WatchedProcesses& watched() const { return *watched_; }
  /// For the watch loop, which reads it once for each look. It does not change while no thread runs. Nothing
  /// if it is unknown.
  void read_cpu_time() { cpu_time_ = cpu_time_now(); }
  std::optional<std::chrono::nanoseconds> cpu_time() const { return cpu_time_; }

  bool is_descendant() const { return is_descendant_; }
  /// Its service's, for its dumps. Call it before anything else uses the process.
  void set_inferred_pools(std::shared_ptr<InferredPools> pools) { inferred_pools_ = std::move(pools); }

  Briefing& briefing() { return briefing_; }
  incident::ProcessRecord& record() const { return *record_; }
  ThreadTable& threads() { return threads_; }
  /// As in `model::Snapshot`.
  std::optional<uid_t> owner() const { return owner_.read(); }
  /// The same, but free unless a thread has run. It may be a clock tick late, so it is not for stacks.
  std::optional<uid_t> recent_owner() const { return owner_.read_if_changed(cpu_time_now()); }

  /// The whole service's.
  history::Store& history() const { return *history_; }
  /// It may outlive the process.
  std::shared_ptr<history::Store> shared_history() const { return history_; }
  /// The memory that the history may take just now.
  std::size_t history_bytes() const { return history::memory_share(watched_->count()); }

  /// Null while it has none.
  std::shared_ptr<snapshot::PoolSource> ledger() const;
  void set_ledger(std::shared_ptr<snapshot::PoolSource> ledger);
  snapshot::PoolSource::Reading read_pools() const;

  void publish(ScanResult scan_result);
  /// In place of `publish`, when no thread has run and the last result stands.
  void republish();
  /// In place of `publish`. `cause` is a phrase.
  void publish_failure(const char* cause) noexcept;
  bool has_been_looked_at() const;

  /// Waits for no capture.
  model::ProcessStatus status(bool with_groups, base::Clock::time_point now = base::Clock::now());

  /// With what watching has shown up to `now`, or else up to its start. Throws as `Snapshotter::take` does.
  model::Dump take_dump(snapshot::Request request, std::optional<base::Clock::time_point> now = {});

  /// The same on a thread of its own, which is left behind if it blocks: std::runtime_error then says so.
  model::Dump take_dump_or_give_up(const snapshot::Request& request);

  /// These threads, or all if none is given, without signalling or stopping any. Nothing while a dump is
  /// being taken. Throws as `Snapshotter::take` does.
  std::optional<model::Snapshot> take_sample(std::vector<int> ids, base::Clock::time_point now);

  /// For a process that has gone quiet. Among many, what it keeps of its modules is worth more as memory.
  void rest();

  /// A snapshot with only the pools: what is left to say when the threads cannot be read.
  model::Snapshot ledger_snapshot() const;

  /// A dump that was begun after this call was; calls that wait together share one.
  std::shared_ptr<const model::Dump> requested_dump(bool lines);

 private:
  struct SharedDump {
    std::mutex turn;
    std::atomic<std::uint64_t> begun{0};
    std::atomic<std::size_t> callers{0};
    /// The result of the last capture begun, while anyone may yet want it.
    std::shared_ptr<const model::Dump> latest;
  };

  std::optional<std::chrono::nanoseconds> cpu_time_now() const;
  /// Empty if it is the service's own.
  std::string main_thread_name() const;
  ScanResult scan_result(base::Clock::time_point now = base::Clock::now()) const;

  const std::shared_ptr<incident::ProcessRecord> record_;
  const pid_t pid_;
  const bool is_descendant_;
  std::optional<clockid_t> cpu_clock_;
  std::optional<std::chrono::nanoseconds> cpu_time_;
  const source::SourceOpener open_source_;
  const std::chrono::milliseconds stall_after_;
  const std::chrono::milliseconds exhausted_after_;
  const std::shared_ptr<live::Listeners> listeners_;
  const bool for_terminal_;
  const bool crosses_users_;
  /// A scan has followed a wait into another user's process since the last one that had no findings.
  std::atomic<bool> has_crossed_users_ = false;
  const std::shared_ptr<WatchedProcesses> watched_;
  /// Also read at each scan and for each new ledger, so that it is recent when the process dies.
  const ProcessOwner owner_{pid_};
  /// Taken before the pools are read, so that their tasks do not grow old in the wait for another capture.
  mutable CaptureTurn capture_turn_;
  snapshot::Snapshotter snapshotter_;
  ThreadTable threads_;
  /// As of the last dump.
  std::atomic<bool> locks_readable_ = true;
  const std::shared_ptr<history::Store> history_;
  std::shared_ptr<InferredPools> inferred_pools_;
  Briefing briefing_;
  /// Without lines, and with.
  std::array<SharedDump, 2> shared_dumps_;

  mutable std::mutex mutex_;
  std::shared_ptr<snapshot::PoolSource> ledger_;
  ScanResult scan_result_;
  base::Clock::time_point published_ = base::Clock::now();
};

}  // namespace threadvitals::watch
