#include "observer/snapshot/snapshotter.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>

#include "ledger/uncancellable.hpp"
#include "observer/snapshot/process_reading.hpp"
#include "observer/source/live/live_process.hpp"
#include "observer/waits/confirmation.hpp"
#include "observer/waits/undated.hpp"

namespace threadvitals::snapshot {
namespace {

/// All that is told of a process which may not be read: whether it could be the leader of a preforked server.
std::optional<bool> waits_for_connection(const source::ProcessSource& source) {
  const auto call = source.system_call(source.pid());
  if (!call) return std::nullopt;
  if (call->running) return false;
  const std::string name = waits::apparent_wait(source, *call).system_call;
  return name.starts_with("accept") || name.find("poll") != std::string::npos ||
         name.find("select") != std::string::npos;
}

/// The processes that the waits of one lead to, and those that theirs do.
class OtherProcesses {
 public:
  OtherProcesses(const ProcessReading& first, const Request& request,
                 const std::vector<std::string>& debug_directories)
      : request_{.running_threads = false,
                 .deadline = request.deadline / 4,
                 .may_linger = false,
                 .stall_after = request.stall_after,
                 .clients_wait = request.clients_wait} {
    const std::size_t most_read = request.related.empty() ? 8 : 32;
    constexpr std::size_t most_named = 64;
    std::set<pid_t> seen{first.source().pid()};
    std::vector<pid_t> awaited = first.awaited_processes();
    awaited.insert(awaited.end(), request.related.begin(), request.related.end());
    for (std::size_t i = 0; i < awaited.size() && seen.size() <= most_named; ++i) {
      const pid_t pid = awaited[i];
      if (!seen.insert(pid).second) continue;
      const bool may_read = read_.size() < most_read && request.may_read && request.may_read(pid);
      if (!may_read || !read(first.source().open_other(pid), debug_directories)) {
        name(first.source().open_other(pid));
        continue;
      }
      for (const pid_t next : read_.back().awaited_processes()) awaited.push_back(next);
    }
  }

  void add_claims(std::vector<waits::Claim>& claims) const {
    for (const ProcessReading& reading : read_)
      claims.insert(claims.end(), reading.claims().begin(), reading.claims().end());
  }

  void add_readings(std::vector<ProcessReading*>& readings) {
    for (ProcessReading& reading : read_) readings.push_back(&reading);
  }

  std::vector<model::Snapshot> finish() {
    for (ProcessReading& reading : read_) {
      try {
        snapshots_.push_back(reading.finish());
      } catch (const std::runtime_error&) {
        // It has ended, and so will the wait for it.
      }
    }
    return std::move(snapshots_);
  }

 private:
  bool read(std::unique_ptr<source::ProcessSource> source,
            const std::vector<std::string>& debug_directories) {
    if (!source) return false;
    try {
      read_.emplace_back(std::move(source), modules_.emplace_back(debug_directories), request_,
                         std::vector<model::Pool>());
      return true;
    } catch (const std::runtime_error&) {
      return false;
    }
  }

  void name(const std::unique_ptr<source::ProcessSource>& source) {
    const auto info = source ? source->thread_info(source->pid()) : std::nullopt;
    if (!info) return;
    const model::Thread main_thread{
        .id = source->pid(),
        .name = info->name,
        .state = info->state == 'R' ? model::ThreadState::runnable : model::ThreadState::waiting,
        .kernel_state = model::KernelState{info->state},
        .idle = waits_for_connection(*source)};
    snapshots_.push_back(
        {.pid = source->pid(), .process = info->name, .threads = {main_thread}, .stacks_readable = false});
  }

  const Request request_;
  std::deque<unwind::ModuleMap> modules_;
  std::deque<ProcessReading> read_;
  std::vector<model::Snapshot> snapshots_;
};

void time_undated_waits(ProcessReading& first, OtherProcesses& others, const Request& request) {
  std::vector<ProcessReading*> readings{&first};
  others.add_readings(readings);
  std::vector<const waits::Scene*> scenes;
  for (ProcessReading* reading : readings) {
    const waits::Scene* scene = scenes.emplace_back(&reading->scene());
    if (std::ranges::any_of(scene->samples, &source::Sample::undated))
      reading->mark_waits_that_hold_up_others();
  }
  waits::time_undated_waits(scenes, request.stall_after, request.exhausted_after);
}

}  // namespace

struct Snapshotter::State {
  explicit State(SnapshotterOptions options)
      : open(options.source ? std::move(options.source) : live::opener(options.pid, options.signal)),
        debug_directories(std::move(options.debug_directories)),
        modules(debug_directories, std::move(options.shared)) {}

  const source::SourceOpener open;
  const std::vector<std::string> debug_directories;
  /// Guards `modules`.
  std::mutex turn;
  unwind::ModuleMap modules;
};

Snapshotter::Snapshotter(SnapshotterOptions options) : state_(std::make_unique<State>(std::move(options))) {}

Snapshotter::~Snapshotter() = default;

void Snapshotter::forget_modules() {
  const std::lock_guard turn(state_->turn);
  state_->modules.forget();
}

model::Snapshot Snapshotter::take(const Request& request, std::vector<model::Pool> pools) {
  // Descriptors are closed in destructors, where a cancellation of the calling thread would end the process.
  const ledger::Uncancellable uncancellable;
  const std::lock_guard turn(state_->turn);
  ProcessReading reading(state_->open(), state_->modules, request, std::move(pools));
  OtherProcesses others(reading, request, state_->debug_directories);

  std::vector<waits::Claim> claims = reading.claims();
  others.add_claims(claims);
  std::string undecided = waits::confirm(claims, request.may_linger);
  if (request.may_linger) time_undated_waits(reading, others, request);

  model::Snapshot snapshot = reading.finish();
  if (snapshot.unchecked.empty()) snapshot.unchecked = std::move(undecided);
  snapshot.others = others.finish();
  return snapshot;
}

}  // namespace threadvitals::snapshot
