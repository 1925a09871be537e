// A real life cycle, reporter, recorder and store around a made-up process.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "observer/incident/reporter.hpp"
#include "observer/watch/life_cycle.hpp"
#include "support/eventually.hpp"
#include "support/gate.hpp"
#include "support/log_lines.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {

class FakeSubject final : public incident::Subject {
 public:
  FakeSubject(std::string name, int id, std::chrono::milliseconds dump_interval)
      : record_(std::make_shared<incident::ProcessRecord>(std::move(name), dump_interval)), pid_(id) {}
  /// Another process of the same service.
  FakeSubject(const FakeSubject& sibling, int id) : record_(sibling.record_), pid_(id) {}

  /// Sets what a capture shows from now on.
  void show(std::vector<model::Finding> findings, std::vector<model::Pool> pools = {}) {
    const std::lock_guard lock(mutex_);
    dump_.findings = std::move(findings);
    dump_.snapshot.pools = std::move(pools);
  }

  incident::ProcessRecord& record() const override { return *record_; }
  int pid() const override { return pid_; }
  std::optional<model::Time> start_time() const override { return started; }
  std::vector<model::Pool> pools() const override { return dump_without_stacks().snapshot.pools; }

  std::optional<model::Dump> take_dump(const std::string& /*first_pool*/) override {
    if (Gate* gate = next_capture_waits_at.exchange(nullptr)) gate->pass();
    if (unreadable) throw std::runtime_error("permission denied");
    model::Dump dump = dump_without_stacks();
    dump.snapshot.threads.push_back({.id = pid_, .name = "main"});
    return dump;
  }

  model::Dump dump_without_stacks() const override {
    const std::lock_guard lock(mutex_);
    model::Dump dump = dump_;
    dump.snapshot.time = std::chrono::system_clock::now();
    dump.snapshot.pid = pid_;
    dump.snapshot.process = record_->name;
    return dump;
  }

  std::optional<std::vector<int>> unmoved_threads(const model::Snapshot& /*snapshot*/) const override {
    return std::vector{pid_};
  }

  std::vector<model::PoolHistory> pool_history(const std::string& /*pool*/) const override { return {}; }
  std::optional<model::History> thread_history(model::Time /*since*/, model::Time /*until*/) const override {
    return std::nullopt;
  }

  std::uint64_t captures() const { return record_->incident_dumps; }
  bool captures_reach(std::uint64_t count) const {
    return eventually([&] { return captures() == count; });
  }

  model::Time started{std::chrono::hours(24)};
  std::atomic<Gate*> next_capture_waits_at{nullptr};
  std::atomic<bool> unreadable{false};

 private:
  const std::shared_ptr<incident::ProcessRecord> record_;
  const int pid_;
  mutable std::mutex mutex_;
  model::Dump dump_;
};

/// A hand-off pool whose one worker is busy.
inline model::Pool full_pool(std::uint64_t id) {
  model::Pool pool{.id = id, .name = "pool" + std::to_string(id), .threads = 1, .active = 1};
  pool.workers.push_back({static_cast<int>(id), model::RunningTask{.label = "price"}});
  return pool;
}

inline model::PoolEvents rejections_in(const std::vector<model::Pool>& pools,
                                       model::Time time = std::chrono::system_clock::now()) {
  model::PoolEvents events;
  for (const model::Pool& pool : pools)
    events.exhaustions.push_back({time, model::Exhaustion::Trigger::rejected, pool});
  return events;
}

/// Its summary is its kind.
inline model::Finding finding_of(model::Kind kind, int root, const std::string& pool = "") {
  return {.kind = kind, .summary = std::string(model::name_of(kind)), .pool = pool, .root_thread_id = root};
}

/// Feeds a life cycle and a reporter, as `watch::ServiceFindings` does.
struct FakeWatch {
  FakeWatch(std::shared_ptr<FakeSubject> first, incident::Recorder& recorder, base::Log& log)
      : process(std::move(first)), reporter(process->record(), recorder, log) {}

  void report(std::span<const model::Pool> pools, std::span<const model::Finding> findings,
              model::PoolEvents events = {}) {
    reporter.follow(process, life_cycle.update(process->pid(), {findings, pools}, {}), std::move(events));
  }
  void report(model::PoolEvents events) { reporter.report(process, std::move(events)); }

  /// The one that is looked at.
  std::shared_ptr<FakeSubject> process;
  watch::LifeCycle life_cycle;
  incident::Reporter reporter;
};

struct Recording {
  /// Replaces the recorder and the reporter, as a restart of the agent does.
  void start() {
    finish();
    store.emplace(storage, log);
    reporter.emplace(shop, recorder.emplace(options, *store, log), log);
  }

  /// Waits for every incident that was requested.
  void finish() {
    reporter.reset();
    recorder.reset();
  }

  /// Finishes, and returns the kinds of the stored incidents in order of time.
  std::string kinds() {
    finish();
    std::string all;
    for (const model::IncidentEntry& entry : store->list())
      all.insert(0, std::string(model::name_of(entry.kind)) + ' ');
    return all;
  }

  bool incidents_reach(std::size_t count) const {
    return eventually([&] { return lines.count("Incident in ") == count; });
  }

  ScratchFolder folder;
  LogLines lines;
  base::Log log{{.sink = lines}};
  incident::StorageOptions storage{.dump_directory = folder.path(), .disk_patience = std::chrono::minutes(2)};
  incident::RecorderOptions options{.second_look_after = {}, .capture_patience = std::chrono::minutes(2)};
  std::shared_ptr<FakeSubject> shop = std::make_shared<FakeSubject>("shop", 4100, std::chrono::minutes(10));
  std::optional<incident::IncidentStore> store;
  std::optional<incident::Recorder> recorder;
  std::optional<FakeWatch> reporter;
};

}  // namespace threadvitals::test
