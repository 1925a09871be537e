#include "observer/source/live/live_process.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <mutex>

#include "observer/base/file.hpp"
#include "observer/model/spelling.hpp"
#include "observer/source/live/live_kernel.hpp"
#include "observer/source/live/proc/cgroup.hpp"
#include "observer/source/live/proc/maps.hpp"
#include "observer/source/live/proc/memory.hpp"
#include "observer/source/live/ptrace_interrupter.hpp"
#include "observer/source/live/signal_interrupter.hpp"
#include "observer/source/live/stack_capture.hpp"

namespace threadvitals::live {
namespace {

std::string host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

/// What a server has written over its command line, as in "postgres: shop db [local] UPDATE waiting". An
/// ordinary command line is left out, since it may hold a password.
std::string title_of(pid_t task) {
  constexpr std::size_t longest = 120;
  const std::string line = base::read_record(base::path_of(task, "cmdline")).value_or("");
  std::string first = line.substr(0, std::min(line.find('\0'), longest));
  const std::size_t colon = first.find(": ");
  if (colon == std::string::npos || first.find(' ') < colon) return {};
  first.erase(first.find_last_not_of(' ') + 1);
  return first;
}

class LiveProcess final : public source::ProcessSource {
 public:
  LiveProcess(pid_t pid, std::optional<int> signal) : pid_(pid), live_thread_(pid), by_signal_(signal) {}

  pid_t pid() const override { return pid_; }

  std::size_t read(std::uint64_t address, std::span<std::byte> into) const override {
    const std::size_t size = proc::read_memory(live_thread_, address, into);
    if (size != 0 || errno != ESRCH) return size;
    const pid_t other = first_live_thread(pid_, tasks());
    if (other == 0) return 0;
    live_thread_ = other;
    return proc::read_memory(other, address, into);
  }

  source::ProcessInfo describe() override {
    target_ = open_target(pid_, tasks());
    pid_ = target_.pid;
    live_thread_ = target_.live_thread;
    return {.threads = target_.threads,
            .host = host_name(),
            .name = target_.name,
            .title = title_of(live_thread_),
            .unreadable = target_.system_calls_readable ? "" : target_.stack_problem,
            .notes = target_.notes};
  }

  bool has_exited() const override {
    const auto leader = tasks().stat(pid_);
    return leader ? leader->state == 'Z' && leader->threads == 1 : errno == ENOENT || errno == ESRCH;
  }

  std::optional<std::vector<pid_t>> list_threads() const override {
    // `tasks()` may have failed to open for lack of descriptors, and every thread would then seem gone.
    return tasks().is_open() ? base::list_numbers(base::path_of(pid_, "task")) : std::nullopt;
  }

  std::optional<source::ThreadInfo> thread_info(pid_t thread) const override {
    auto stat = tasks().stat(thread);
    if (!stat) return std::nullopt;
    return source::ThreadInfo{std::move(stat->name), stat->state, stat->start_ticks};
  }

  std::optional<source::RunCounts> run_counts(pid_t thread) const override {
    return tasks().schedstat(thread);
  }
  std::optional<source::SystemCall> system_call(pid_t thread) const override {
    return tasks().system_call(thread);
  }

  std::optional<std::uint64_t> sleep_count(pid_t thread) const override {
    const auto status = tasks().status(thread);
    return status ? std::optional(status->voluntary_switches) : std::nullopt;
  }

  std::optional<std::chrono::nanoseconds> cpu_time() const override {
    clockid_t clock = 0;
    timespec used{};
    if (::clock_getcpuclockid(pid_, &clock) != 0 || ::clock_gettime(clock, &used) != 0) return std::nullopt;
    return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
  }

  bool is_frozen() const override {
    return pid_ != ::getpid() && proc::is_frozen("/proc/" + std::to_string(pid_));
  }

  bool in_other_namespace() const override {
    if (namespace_depth_ == 0) {
      if (const auto status = tasks().status(pid_)) namespace_depth_ = status->namespace_depth;
    }
    return namespace_depth_ != 1;
  }

  pid_t namespace_id(pid_t thread) const override {
    return in_other_namespace() ? tasks().status(thread).value_or(proc::Status()).namespace_id : thread;
  }

  std::vector<source::Mapping> mappings() const override {
    return proc::parse_maps(base::read_file(base::path_of(live_thread_, "maps")).value_or(""));
  }

  source::FilePlaces places_of(const source::Mapping& header) const override {
    const std::string range =
        model::hex_text(header.start).substr(2) + "-" + model::hex_text(header.end).substr(2);
    // Both lead to a file even after it was deleted. map_files needs a capability; exe does not, but leads
    // only to the main program.
    return {.root = base::path_of(live_thread_, "root"),
            .links = {base::path_of(live_thread_, "map_files/" + range), base::path_of(live_thread_, "exe")}};
  }

  std::optional<source::PerfMapPlace> perf_map_place() const override {
    const auto status = tasks().status(pid_);
    const auto stat = tasks().stat(pid_);
    if (!status || !stat) return std::nullopt;
    const std::chrono::duration<double> age(proc::age_in_seconds(*stat));
    return source::PerfMapPlace{
        .path = "/tmp/perf-" + std::to_string(namespace_id(pid_)) + ".map",
        .root = base::path_of(live_thread_, "root"),
        .user = status->uid,
        .process_start = std::chrono::system_clock::now() - std::chrono::ceil<model::Time::duration>(age)};
  }

  void capture(std::span<source::Sample* const> samples, std::span<const source::Mapping> mappings,
               const source::CaptureOptions& options, source::StackSink& sink) override {
    StackCapture(target_, tasks(), mappings, options, interrupter(), sink).capture(samples);
  }

  void capture_again(std::span<source::Sample* const> samples, std::span<const source::Mapping> mappings,
                     const source::CaptureOptions& options, source::StackSink& sink) override {
    StackCapture(target_, tasks(), mappings, options, interrupter(), sink).interrupt_all(samples);
  }

  source::KernelView* kernel() override {
    if (!kernel_) kernel_.emplace(pid_, live_thread_, tasks());
    return &*kernel_;
  }

  std::unique_ptr<source::ProcessSource> open_other(pid_t pid) const override {
    return std::make_unique<LiveProcess>(pid, 0);
  }

 private:
  /// Opened at first need, since a look at a process that has not run needs only its CPU clock.
  const proc::TaskFolder& tasks() const {
    std::call_once(opening_, [this] { tasks_.emplace(pid_); });
    return *tasks_;
  }

  Interrupter& interrupter() { return target_.is_self ? static_cast<Interrupter&>(by_signal_) : by_ptrace_; }

  pid_t pid_;
  mutable std::once_flag opening_;
  mutable std::optional<proc::TaskFolder> tasks_;
  /// Memory and files are reached through this thread.
  mutable std::atomic<pid_t> live_thread_;
  /// 0 until it has been read.
  mutable std::atomic<int> namespace_depth_{0};
  /// Set by `describe`.
  Target target_;
  SignalInterrupter by_signal_;
  PtraceInterrupter by_ptrace_;
  std::optional<LiveKernel> kernel_;
};

}  // namespace

source::SourceOpener opener(pid_t pid, std::optional<int> signal) {
  return [=] { return std::make_unique<LiveProcess>(pid != 0 ? pid : ::getpid(), signal); };
}

std::string why_unreadable(pid_t pid) {
  const proc::TaskFolder tasks(pid);
  // The files of a main thread that has exited belong to root.
  const pid_t thread = first_live_thread(pid, tasks);
  if (thread == 0) return {};
  const auto refused = [] { return errno == EPERM || errno == EACCES || errno == ENOSYS; };
  if (!proc::read_value<char>(thread, 0) && refused()) return "permission denied";
  if (!tasks.system_call(thread)) {
    if (refused()) return "permission denied";
    return errno == ENOENT && first_live_thread(pid, tasks) == thread ? lacks_system_call_files : "";
  }
  const auto counts = tasks.schedstat(thread);
  const auto stat = counts && counts->run_count == 0 ? tasks.stat(thread) : std::nullopt;
  const bool uncounted = stat && stat->state == 'S' && tasks.schedstat(thread) == counts;
  return uncounted ? "this kernel does not count how often a thread runs" : "";
}

}  // namespace threadvitals::live
