// Timers, signals, stops and slow readers neither make a finding nor erase one.
#include <doctest/doctest.h>
#include <sched.h>

#include <thread>
#include <utility>

#include "observer/base/file.hpp"
#include "observer/source/kernel_view.hpp"
#include "observer/source/live/live_process.hpp"
#include "observer/source/live/proc/cgroup.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "observer/watch/scanner.hpp"
#include "support/cgroup.hpp"
#include "support/requirement.hpp"
#include "system/hang.hpp"

namespace threadvitals::test {
namespace {

using namespace std::chrono_literals;

Outcome dump_of(pid_t pid, const Words& flags = {}) {
  return run(Words{built("threadvitals"), "dump", std::to_string(pid)} + flags);
}

/// The first dump that has this text.
std::string dump_showing(pid_t pid, const std::string& text, const Words& flags = soon) {
  std::string dump;
  const bool shown = eventually([&] { return has(dump = dump_of(pid, flags).out, text); });
  REQUIRE_MESSAGE(shown, dump);
  return dump;
}

/// A scanner of a real process, on a clock of its own.
struct Scanning {
  explicit Scanning(pid_t pid, const watch::ObserverOptions& options = {})
      : process(std::make_shared<incident::ProcessRecord>("watched", 0s), pid, options,
                watch::group_namer({})) {}

  /// In how many of these scans, a second apart, there is such a finding.
  int scans_with(
      model::Kind kind, int scans, const std::function<void()>& before_each = [] {}) {
    int count = 0;
    for (int i = 0; i < scans; ++i) {
      before_each();
      count += std::ranges::count(scanner.scan({}, now += 1s), kind, &model::Finding::kind) > 0 ? 1 : 0;
    }
    return count;
  }

  base::Clock::time_point now = base::Clock::now();
  watch::Process process;
  watch::Scanner scanner{process};
};

constexpr model::Kind deadlock = model::Kind::deadlock;

struct Passer : Hanging {
  Passer() : Hanging({{built("hangs"), "passer", "alone"}}) { await_state('S'); }

  /// Until both threads are in that state, and the passer is at its mutex.
  void await_state(char state) const {
    const proc::TaskFolder tasks(child.pid());
    REQUIRE(eventually([&] {
      const auto ids = base::list_numbers(base::path_of(child.pid(), "task")).value();
      return ids.size() == 2 && std::ranges::all_of(ids, [&](int id) {
               return tasks.stat(id).value().state == state &&
                      (id == child.pid() || tasks.system_call(id).value().arguments[2] == 2);
             });
    }));
  }
  void order(const char* line) {
    child.write_line(line);
    child.read_line();
    await_state('S');
  }
  void stop() const { ::kill(child.pid(), SIGSTOP), await_state('T'); }
  void resume() const { ::kill(child.pid(), SIGCONT), await_state('S'); }
};

TEST_CASE_FIXTURE(Passer, "a thread that has locked its own mutex stays deadlocked, whatever else wakes it") {
  Scanning watch(child.pid());
  REQUIRE(watch.scans_with(deadlock, 20) > 0);
  order("signal");
  CHECK(watch.scans_with(deadlock, 20) == 20);
  CHECK(watch.scans_with(deadlock, 20, [&] { order("signal"); }) == 20);
  stop();
  CHECK(watch.scans_with(deadlock, 20) == 20);
  resume();
  CHECK(watch.scans_with(deadlock, 20) == 20);
}

TEST_CASE_FIXTURE(Passer, "stops that are over before the next scan do not make a gate of a deadlock") {
  Scanning watch(child.pid());
  REQUIRE(watch.scans_with(deadlock, 20) > 0);
  CHECK(watch.scans_with(deadlock, 20, [&] { stop(), resume(); }) == 20);
}

TEST_CASE_FIXTURE(Passer, "a gate is no deadlock, though its thread once handled a signal there") {
  order("signal");
  Scanning watch(child.pid());
  CHECK(watch.scans_with(deadlock, 30, [&] { order("open"); }) == 0);
}

/// Neither a watcher nor a dump has seen the gate open before.
void check_pause_proves_nothing(Passer& passer, const std::function<void()>& resume) {
  const Outcome checked = dump_of(passer.child.pid(), {"--check"});
  CHECK(checked.status == 1);
  CHECK_HAS(checked.err, "g_gate, which it holds itself, but a stopped process cannot show");
  Scanning watch(passer.child.pid());
  CHECK(watch.scans_with(deadlock, 30) == 0);
  CHECK_HAS(watch.scanner.unchecked(), "a stopped process cannot show");
  resume();
  CHECK(watch.scans_with(deadlock, 1) == 0);
  CHECK(watch.scans_with(deadlock, 30, [&] { passer.order("open"); }) == 0);
  CHECK(watch.scans_with(deadlock, 30) == 0);
  CHECK(watch.scanner.unchecked().empty());
}

TEST_CASE_FIXTURE(Passer, "time spent stopped does not make a deadlock of a gate") {
  stop();
  check_pause_proves_nothing(*this, [&] { resume(); });
}

#ifdef THREADVITALS_PYTHON  // Only the heavy suites need Python.
struct GilDeadlock : Hanging {
  GilDeadlock()
      : Hanging(
            {{THREADVITALS_PYTHON, THREADVITALS_SOURCE_DIR "/tests/system/targets/hangs/gil.py", "cycle"}}) {
    dump_showing(child.pid(), "\n  deadlock: ");
    std::vector<pid_t> threads = base::list_numbers(base::path_of(child.pid(), "task")).value();
    std::erase(threads, child.pid());
    waiter = threads.at(0);
  }

  /// As `scans_with`, while the waiter for the GIL gets no CPU, and so is always caught awake.
  int scans_while_starved(Scanning& watch, int scans) const {
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(::sched_getcpu(), &one_cpu);
    const std::jthread hog([&](const std::stop_token& stop) {
      ::sched_setaffinity(0, sizeof one_cpu, &one_cpu);
      while (!stop.stop_requested()) {
      }
    });
    const sched_param no_priority{};
    REQUIRE(::sched_setaffinity(waiter, sizeof one_cpu, &one_cpu) == 0);
    REQUIRE(::sched_setscheduler(waiter, SCHED_IDLE, &no_priority) == 0);
    return watch.scans_with(deadlock, scans, [&] { await_waiter('R'); });
  }
  void await_waiter(char state) const {
    REQUIRE(eventually([&] { return proc::TaskFolder(child.pid()).stat(waiter).value().state == state; }));
  }

  pid_t waiter = 0;
};

TEST_CASE_FIXTURE(GilDeadlock, "a deadlock stays while its waiter for the GIL is always caught awake") {
  Scanning watch(child.pid());
  REQUIRE(eventually([&] { return watch.scans_with(deadlock, 1) == 1; }));
  CHECK(scans_while_starved(watch, 200) == 200);
}

TEST_CASE_FIXTURE(GilDeadlock,
                  "a deadlock whose waiter for the GIL was caught awake is soon looked for again") {
  watch::ObserverOptions options;
  options.stall_after = 0s;
  CHECK(eventually([&] {
    Scanning watch(child.pid(), options);
    const auto asleep = [&] { await_waiter('S'); };
    // Two scans learn what it waits for, and in the next few it becomes a suspect.
    return watch.scans_with(deadlock, 2, asleep) == 0 && scans_while_starved(watch, 4) == 0 &&
           watch.scans_with(deadlock, 3, asleep) > 0;
  }));
}
#endif

TEST_CASE("time spent frozen does not make a deadlock of a gate") {
  for (const char* hierarchy : {"unified", "freezer"}) {
    INFO(hierarchy);
    const Cgroup cgroup(hierarchy);
    const bool is_v1 = cgroup.has("freezer.state");
    if (!available(is_v1 || cgroup.has("cgroup.freeze"), "no cgroup can be made here")) return;
    const auto freeze = [&](bool on) {
      is_v1 ? cgroup.write("freezer.state", on ? "FROZEN" : "THAWED")
            : cgroup.write("cgroup.freeze", on ? "1" : "0");
    };
    Passer passer;
    cgroup.write("cgroup.procs", passer.id());
    freeze(true);
    CHECK(eventually([&] { return proc::is_frozen("/proc/" + passer.id()); }));
    check_pause_proves_nothing(passer, [&] { freeze(false), passer.await_state('S'); });
  }
}

/// A job that takes one lock file, and then another once it reads a line.
struct LockingJob : Child {
  LockingJob(const std::string& first, const std::string& second, const std::string& flags)
      : Child({"sh", "-c", R"(exec 8>"$0" 9>"$1"; flock 8; echo held; read -r go; exec flock $2 9)", first,
               second, flags}) {
    read_line();
  }
};

TEST_CASE("lock files in opposite orders are a deadlock only if no timer will end a wait") {
  for (const std::string flags : {"-w 1400", ""}) {
    INFO(flags);
    const ScratchFolder folder;
    const LockingJob one(folder.path() / "a", folder.path() / "b", flags);
    const LockingJob other(folder.path() / "b", folder.path() / "a", "");
    one.write_line("go");
    other.write_line("go");
    for (const pid_t pid : {one.pid(), other.pid()}) {
      // The cycle is in the words only once both have waited for long enough to be followed.
      const std::string dump = dump_showing(pid, flags.empty() ? "\n  deadlock: " : "That is a cycle");
      CHECK(has(dump, "\n  stall: ") != flags.empty());
      CHECK(dump_of(pid, {"--check"}).status == (flags.empty() ? 3 : 0));
    }
  }
}

/// Once it has waited for longer than a stall takes. That is timed here, as the kernel may have no date for
/// it.
void check_writer_is_not_stalled(pid_t writer) {
  const proc::TaskFolder tasks(writer);
  source::RunCounts last;
  auto since = base::Clock::now();
  REQUIRE(eventually([&] {
    const source::RunCounts counts = tasks.schedstat(writer).value();
    if (std::exchange(last, counts) != counts) since = base::Clock::now();
    return base::Clock::now() - since >= 2s;
  }));
  CHECK_HAS(dump_of(writer, soon).out, "Findings\n  none");
}

TEST_CASE("a writer is not stalled by a slow reader that buffers, or by a pager") {
  const ScratchFolder folder;
  // Each stage ends with the shell, which is killed with the test.
  const auto pipeline = [&](const std::string& name, const std::string& readers) {
    return "setpriv --pdeathsig KILL sh -c 'echo $$ >" + (folder.path() / name).string() +
           "; exec seq 100000000' | " + readers;
  };
  const auto writer = [&](const std::string& name) {
    std::string pid;
    REQUIRE(eventually(
        [&] { return (pid = base::read_file(folder.path() / name).value_or("")).ends_with('\n'); }));
    return std::stoi(pid);
  };
  const std::string slow = "setpriv --pdeathsig KILL '" + built("hangs") + "' line-reader alone";
  const Child direct({"sh", "-c", pipeline("direct", slow)});
  const Child relayed({"sh", "-c", pipeline("relayed", "cat | " + slow)});
  const Child paged({"script", "-qc", pipeline("paged", "cat | less"), "/dev/null"},
                    {"TERM=xterm", "SHELL=/bin/sh", "LESSHISTFILE=-"});
  const Child stuck({"sh", "-c", pipeline("stuck", "cat | setpriv --pdeathsig KILL sleep 600")});
  for (const char* name : {"direct", "relayed", "paged"}) {
    INFO(name);
    check_writer_is_not_stalled(writer(name));
  }
  dump_showing(writer("stuck"), "\n  stall: ");

  // Its scans are a second apart only on its own clock, so each waits until the reader has run again.
  for (const char* name : {"relayed", "paged"}) {
    INFO(name);
    Scanning watch(writer(name), {.stall_after = 2s});
    const pid_t reader = proc::TaskFolder(relayed.pid()).children(relayed.pid()).value().back();
    CHECK(watch.scans_with(model::Kind::stall, 60, [&] {
      const proc::TaskFolder tasks(reader);
      REQUIRE(
          eventually([&, before = tasks.schedstat(reader)] { return tasks.schedstat(reader) != before; }));
    }) == 0);
  }
  CHECK(Scanning(writer("stuck"), {.stall_after = 2s}).scans_with(model::Kind::stall, 60) > 0);
}

TEST_CASE("a write to a socket that was not identified is no finding, and the dump says so") {
  const Words isolated{"unshare", "--net", "sh", "-c", R"(ip link set lo up && exec "$@")", "sh"};
  const Outcome trial = run(isolated + Words{"true"});
  if (!available(trial.status == 0, "no network namespaces: " + trial.err)) return;
  Child target(isolated + Words{built("hangs"), "many-sockets", "alone"});
  REQUIRE(target.read_line() == "ready");
  check_writer_is_not_stalled(target.pid());
  CHECK_HAS(dump_of(target.pid()).out, "too many sockets");
}

TEST_CASE("the holder of a lock on another device's file with the same inode number is not blamed") {
  const Outcome trial = run({"unshare", "--mount", "true"});
  if (!available(trial.status == 0, "no mount namespaces: " + trial.err)) return;
  // Each has a new tmpfs at the same path, whose first file has the same number.
  const ScratchFolder folder;
  const auto holding = [&](const std::string& then) {
    return Words{
        "unshare",
        "--mount",
        "sh",
        "-c",
        R"(mount -t tmpfs none "$0" && exec 9>"$0/lock" && flock 9 && stat -c %i "$0/lock" && )" + then,
        folder.path()};
  };
  Child bystander(holding("exec sleep 600"));
  Child holder(holding(R"(setpriv --pdeathsig KILL flock "$0/lock" true 9>&-; true)"));
  if (!available(bystander.read_line() == holder.read_line(), "each tmpfs has its own numbers")) return;
  std::vector<pid_t> waiters;
  REQUIRE(eventually([&] {
    waiters = proc::TaskFolder(holder.pid()).children(holder.pid()).value();
    return !waiters.empty() && base::read_file(base::path_of(waiters[0], "comm")) == "flock\n";
  }));
  dump_showing(waiters[0], "held by sh (pid " + std::to_string(holder.pid()) + ')');
  const auto source = live::opener(waiters[0])();
  const auto descriptor = static_cast<int>(source->system_call(waiters[0]).value().arguments[0]);
  const auto holders = source->kernel()->file_lock_holders(descriptor, {.is_flock = true, .exclusive = true});
  CHECK(holders.pids == std::vector{holder.pid()});
}

TEST_CASE("under a CPU quota, the threads' shares add up to no more than it allows") {
  const Cgroup cgroup("cpu");
  if (!available(cgroup.has("cpu.max") || cgroup.has("cpu.cfs_quota_us"),
                 "no cgroup with a quota can be made"))
    return;
  const Hanging target({{built("hangs"), "eight-spin", "alone"}});
  dump_showing(target.child.pid(), "9 threads");
  cgroup.write(cgroup.has("cpu.max") ? "cpu.max" : "cpu.cfs_quota_us", "5000");
  cgroup.write("cgroup.procs", target.id());
  REQUIRE(eventually([&] {
    return proc::read_throttling("/proc/" + target.id()).value_or(proc::Throttling()).throttled_periods >= 10;
  }));
  const auto total = [](const model::Snapshot& snapshot) {
    double sum = 0;
    for (const model::Thread& thread : snapshot.threads) sum += thread.cpu_share.value_or(0);
    return sum;
  };
  // A thread may overrun the quota by a clock tick on each CPU, and pays that back later.
  constexpr double most = 0.15;
  CHECK(total(snapshot::Snapshotter({.pid = target.child.pid()}).take({.running_threads = false}, {})) <
        most);

  Scanning watch(target.child.pid());
  for (int sweep = 0; sweep < 2; ++sweep) watch.process.threads().sweep({}, watch.now);
  const std::uint64_t periods = proc::read_throttling("/proc/" + target.id()).value().periods;
  REQUIRE(eventually(
      [&] { return proc::read_throttling("/proc/" + target.id()).value().periods > periods + 10; }));
  CHECK(total(watch.process.take_dump({.running_threads = false}).snapshot) < most);
}

}  // namespace
}  // namespace threadvitals::test
