#include "dump.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <functional>
#include <optional>
#include <stdexcept>
#include <utility>

#include "debuginfod.hpp"
#include "exit_status.hpp"
#include "observer/model/lookup.hpp"
#include "observer/render/text.hpp"
#include "observer/snapshot/pools/pool_source.hpp"
#include "observer/snapshot/take_dump.hpp"
#include "observer/source/live/ptrace_interrupter.hpp"
#include "observer/symbols/resymbolize.hpp"
#include "observer/symbols/shared_tables.hpp"
#include "observer/watch/capture_turn.hpp"
#include "observer/wording/examine.hpp"
#include "targets/process_handle.hpp"

namespace threadvitals::agent {
namespace {

/// Samples are kept until they are merged: this many threads and frames take about half a gigabyte.
constexpr std::size_t max_kept_entries = 2'000'000;

std::string after_samples(std::size_t count) {
  return "stopped after " + std::to_string(count) + (count == 1 ? " sample" : " samples");
}

std::size_t entries_in(const model::Snapshot& snapshot) {
  std::size_t entries = 0;
  for (const model::Thread& thread : snapshot.threads) entries += 1 + thread.frames.size();
  return entries;
}

/// The dumps of one process.
class Sampler {
 public:
  Sampler(Target target, const DumpOptions& options, std::shared_ptr<symbols::SharedTables> shared)
      : target_(std::move(target)),
        options_(options),
        snapshotter_(std::make_shared<snapshot::Snapshotter>(
            snapshot::SnapshotterOptions{.pid = target_.pid,
                                         .debug_directories = options.report.debug_directories,
                                         .shared = std::move(shared)})) {}

  bool ended() const { return ended_; }
  bool failed() const { return failed_; }
  bool failed_check() const { return failed_check_; }
  const std::vector<model::Dump>& dumps() const { return dumps_; }

  /// Returns how many threads and frames it has added.
  std::size_t sample() {
    if (ended_) return 0;
    try {
      model::Dump dump = take();
      failed_check_ |= fails_check(dump, options_.report);
      note_if_unreadable(dump.snapshot);
      note_if_unchecked(dump.snapshot);
      auto whole = options_.report.debuginfod ? std::optional(dump.snapshot) : std::nullopt;
      if (options_.count == 1) snapshotter_->forget_modules();
      const std::optional<std::string>& pool = options_.report.pool;
      if (options_.selection.host && pool && model::pool_named(dump.snapshot, *pool) == nullptr) return 0;
      dumps_.push_back(narrowed(std::move(dump), options_.report));
      if (whole) to_rename_.push_back(std::move(*whole));
    } catch (const std::runtime_error& error) {
      // A process that ends while it is profiled still leaves its profile.
      ended_ = true;
      // On a whole machine, some process always ends meanwhile.
      if (options_.selection.host && ProcessHandle(target_).ended()) return 0;
      failed_ |= dumps_.empty();
      warn(dumps_.empty() ? error.what() : after_samples(dumps_.size()) + ": " + error.what());
      return 0;
    }
    return entries_in(dumps_.back().snapshot) + (to_rename_.empty() ? 0 : entries_in(to_rename_.back()));
  }

  std::vector<model::Snapshot>& to_rename() { return to_rename_; }

  /// Makes the dumps again, so that their findings and summaries have the new names too.
  void rename(symbols::Resymbolizer& names) {
    dumps_.clear();
    for (model::Snapshot& snapshot : std::exchange(to_rename_, {})) {
      names.rename(snapshot);
      dumps_.push_back(narrowed(wording::examine(std::move(snapshot)), options_.report));
    }
  }

 private:
  model::Dump take() {
    const auto stat = stat_of(target_.pid);
    if (!stat || stat->start_ticks != target_.start_ticks) {
      throw std::runtime_error(target_.name + " (pid " + std::to_string(target_.pid) + ") has exited");
    }
    // Every thread is read, so that the findings are whole, but only those that were asked for are disturbed.
    const snapshot::Request request{
        .lines = options_.report.lines,
        .thorough = options_.thorough,
        .first_pool = options_.report.pool.value_or(""),
        .focus = [report = options_.report](int id,
                                            const std::string& name) { return is_chosen(id, name, report); },
        .may_linger = options_.count == 1,
        .stall_after = options_.stall_after,
        .may_read = [](pid_t) { return true; },
        .exhausted_after = options_.exhausted_after};
    const live::StopsDeferred deferred;
    base::Errand<model::Dump> capture(
        [snapshotter = snapshotter_, request,
         context = snapshot::DumpContext{target_.name, read_pools(), {}, listeners_}] {
          return snapshot::take_dump(*snapshotter, request, context);
        },
        watch::capture_patience(request.lines));
    if (capture.wait()) return capture.take();
    failed_ = true;
    throw std::runtime_error(target_.name + " (pid " + std::to_string(target_.pid) +
                             ") is not checked: " + watch::capture_is_blocked + '.');
  }

  /// Stacks are worth having even if the pools cannot be read.
  snapshot::PoolSource::Reading read_pools() {
    try {
      if (!pools_) pools_ = snapshot::PoolSource::of_process(target_.pid);
      return pools_ ? pools_->read() : snapshot::PoolSource::Reading{};
    } catch (const std::runtime_error& error) {
      return {.notes = {error.what()}};
    }
  }

  void note_if_unreadable(const model::Snapshot& snapshot) {
    const bool no_frames = std::all_of(snapshot.threads.begin(), snapshot.threads.end(),
                                       [](const model::Thread& thread) { return thread.frames.empty(); });
    // --thorough may get stacks where the waits stay hidden, but no check can pass without those.
    if (snapshot.stacks_readable || (!no_frames && options_.thorough && !options_.report.check)) return;
    ended_ = failed_ = true;
    if (!snapshot.notes.empty() && !options_.selection.host) warn(snapshot.notes.front());
  }

  /// A check that could not look everywhere has not passed.
  void note_if_unchecked(const model::Snapshot& snapshot) {
    if (!options_.report.check || snapshot.unchecked.empty() || std::exchange(failed_, true)) return;
    warn("cannot check all of " + snapshot.process + ": " + snapshot.unchecked + '.');
  }

  Target target_;
  const DumpOptions& options_;
  /// Shared with a capture that is left behind.
  std::shared_ptr<snapshot::Snapshotter> snapshotter_;
  std::unique_ptr<snapshot::PoolSource> pools_;
  std::vector<model::Dump> dumps_;
  /// With --debuginfod, what each of those was made from, with all its threads.
  std::vector<model::Snapshot> to_rename_;
  std::shared_ptr<live::Listeners> listeners_ = std::make_shared<live::Listeners>(target_.pid);
  bool ended_ = false;
  bool failed_ = false;
  bool failed_check_ = false;
};

/// False if Ctrl-C came first. `interrupt` must be blocked.
bool wait_until(std::chrono::steady_clock::time_point time, const sigset_t& interrupt) {
  using namespace std::chrono;
  do {
    const nanoseconds left = std::max<nanoseconds>(time - steady_clock::now(), 0ns);
    const timespec limit{.tv_sec = left / 1s, .tv_nsec = (left % 1s).count()};
    if (::sigtimedwait(&interrupt, nullptr, &limit) > 0) return false;
  } while (errno == EINTR);
  return true;
}

std::vector<render::Samples> samples_of(const std::deque<Sampler>& samplers) {
  std::vector<render::Samples> samples;
  for (const Sampler& sampler : samplers) {
    if (!sampler.dumps().empty()) samples.emplace_back(sampler.dumps());
  }
  return samples;
}

void take_samples(std::deque<Sampler>& samplers, const DumpOptions& options) {
  // Ctrl-C ends a profile early, rather than throw it away.
  sigset_t interrupt, before;
  ::sigemptyset(&interrupt);
  if (options.count > 1) ::sigaddset(&interrupt, SIGINT);
  ::pthread_sigmask(SIG_BLOCK, &interrupt, &before);

  std::size_t kept = 0;
  for (int taken = 1;; ++taken) {
    const auto next = std::chrono::steady_clock::now() + options.interval;
    for (Sampler& sampler : samplers) kept += sampler.sample();
    if (taken == 1) require_chosen_threads(samples_of(samplers), options.report);
    if (taken == options.count || std::all_of(samplers.begin(), samplers.end(), std::mem_fn(&Sampler::ended)))
      break;
    if (kept > max_kept_entries || !wait_until(next, interrupt)) {
      warn(after_samples(taken) +
           (kept > max_kept_entries ? ", as many as are kept in memory. Narrow them with --pool or --thread"
                                    : ""));
      break;
    }
  }
  wait_until({}, interrupt);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void rename_samples(std::deque<Sampler>& samplers, Debuginfod& debuginfod, const ReportOptions& report) {
  std::vector<model::Snapshot*> snapshots;
  for (Sampler& sampler : samplers) {
    for (model::Snapshot& snapshot : sampler.to_rename()) snapshots.push_back(&snapshot);
  }
  symbols::Resymbolizer names(debuginfod.with_debug_files(snapshots, report.debug_directories, report.lines),
                              report.lines);
  for (Sampler& sampler : samplers) sampler.rename(names);
}

}  // namespace

int dump(const DumpOptions& options, std::vector<Target> targets) {
  std::optional<Debuginfod> debuginfod;
  if (options.report.debuginfod) debuginfod.emplace();
  if (targets.empty()) targets = targets_now(options.selection);
  std::deque<Sampler> samplers;
  const auto shared = targets.size() > 1 ? std::make_shared<symbols::SharedTables>() : nullptr;
  for (Target& target : targets) samplers.emplace_back(std::move(target), options, shared);
  take_samples(samplers, options);
  if (debuginfod) rename_samples(samplers, *debuginfod, options.report);

  const std::vector<render::Samples> samples = samples_of(samplers);
  const render::Style style = output_style(options.report);
  const bool is_overview = options.selection.host && options.report.format == render::Format::text &&
                           !style.all && !options.report.pool && options.count == 1 && !samples.empty();
  if (is_overview) {
    print(render::text_of_host(samples, style));
  } else {
    render::write_processes(samples, options.report.format, style, print);
  }
  if (options.selection.host && ::geteuid() != 0 && std::ranges::any_of(samplers, &Sampler::failed))
    warn("reading other users' services takes root, or CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.");
  if (std::any_of(samplers.begin(), samplers.end(), std::mem_fn(&Sampler::failed_check)))
    return exit_check_failed;
  return std::any_of(samplers.begin(), samplers.end(), std::mem_fn(&Sampler::failed)) ? exit_failure
                                                                                      : exit_success;
}

}  // namespace threadvitals::agent
