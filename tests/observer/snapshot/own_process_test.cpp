#include <dlfcn.h>
#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <mutex>

#include "observer/base/file.hpp"
#include "observer/model/wait_graph.hpp"
#include "observer/observed.hpp"
#include "support/child.hpp"
#include "support/sanitized.hpp"

namespace threadvitals::test {
namespace own_process {

/// A thread that computes in `spin_here` for as long as this object lives.
class Spinner {
 public:
  explicit Spinner(bool blocks_signals = false)
      : thread_([this, blocks_signals] {
          sigset_t all;
          ::sigfillset(&all);
          if (blocks_signals) ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
          spin_here();
        }) {
    REQUIRE(eventually([&] { return id_ != 0; }));
  }
  ~Spinner() { done_ = true; }

  int id() const { return id_; }

 private:
  [[gnu::noinline]] void spin_here() {
    id_ = ::gettid();
    while (!done_) {
    }
  }

  std::atomic<int> id_ = 0;
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

/// A thread that waits in `wait_here`, `depth` calls deep, for as long as this object lives.
class Waiter {
 public:
  explicit Waiter(int depth = 0) : thread_([this, depth] { wait_here(depth); }) {
    REQUIRE(eventually([&] { return id_ != 0 && blocked_in(::getpid(), id_) == SYS_futex; }));
  }
  ~Waiter() { release_.set_value(); }

  int id() const { return id_; }

 private:
  [[gnu::noinline]] void wait_here(int depth) {
    if (depth > 0) return wait_here(depth - 1);
    id_ = ::gettid();
    released_.wait();
  }

  std::atomic<int> id_ = 0;
  std::promise<void> release_;
  std::future<void> released_ = release_.get_future();
  std::jthread thread_;
};

[[gnu::noinline]] model::Snapshot dump_from_here(const snapshot::Request& request = patient()) {
  return snapshot::Snapshotter({.pid = ::getpid()}).take(request, {});
}

TEST_CASE("a process sees its blocked, running and calling threads") {
  const Waiter waiter;
  const Spinner spinner;
  const model::Snapshot snapshot = dump_from_here();

  check_complete_under(thread_with_id(snapshot, waiter.id()), "Waiter::wait_here(int)");
  check_complete_under(thread_with_id(snapshot, spinner.id()), "Spinner::spin_here()");
  check_complete_under(thread_with_id(snapshot, ::gettid()), "dump_from_here");
  CHECK(thread_with_id(snapshot, waiter.id()).state == model::ThreadState::waiting);
  CHECK(thread_with_id(snapshot, spinner.id()).state == model::ThreadState::runnable);
  CHECK(snapshot.stacks_readable);
  CHECK(snapshot.notes.empty());
}

TEST_CASE("a blocked thread is never put on a CPU, even if it blocks every signal") {
  sigset_t all, before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  const Waiter waiter;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);

  const model::Thread first = thread_with_id(dump_from_here(), waiter.id());
  const model::Thread second = thread_with_id(dump_from_here(), waiter.id());
  check_complete_under(second, "wait_here");
  CHECK(first.run_count > 0);
  CHECK(first.run_count == second.run_count);
}

TEST_CASE("a thread that takes its name and goes to sleep during a dump is shown under that name") {
  std::atomic<int> id = 0;
  std::atomic<bool> may_go_on = false;
  std::mutex gate;
  std::jthread starter;
  const std::lock_guard closed(gate);
  starter = std::jthread([&] {
    id = ::gettid();
    while (!may_go_on) {
    }
    ::pthread_setname_np(::pthread_self(), "named-late");
    const std::lock_guard passing(gate);
  });
  REQUIRE(eventually([&] { return id != 0; }));

  snapshot::Request request = patient();
  // It is asked once the first look has found the thread running.
  request.focus = [&](int thread, const std::string& /*name*/) {
    if (thread == id && !may_go_on.exchange(true))
      CHECK(eventually([&] { return blocked_in(::getpid(), id) == SYS_futex; }));
    return true;
  };
  const model::Snapshot snapshot = dump_from_here(request);
  CHECK(may_go_on.exchange(true));
  CHECK(thread_with_id(snapshot, id).wait.has_value());
  CHECK(thread_with_id(snapshot, id).name == "named-late");
}

TEST_CASE("a thread that gets its lock during a dump, after a long wait, does not wait for itself") {
  std::atomic<int> id = 0;
  std::atomic<bool> has_lock = false;
  std::mutex mutex;
  std::jthread taker;
  std::promise<void> end;
  std::unique_lock held(mutex);
  taker = std::jthread([&, ended = end.get_future()] {
    id = ::gettid();
    const std::lock_guard lock(mutex);
    has_lock = true;
    ended.wait();
  });
  REQUIRE(eventually([&] { return id != 0 && blocked_in(::getpid(), id) == SYS_futex; }));

  const Spinner spinner;
  snapshot::Request request = patient();
  // It is asked after the blocked threads' stacks are copied, and before their locks are read.
  request.focus = [&](int /*thread*/, const std::string& /*name*/) {
    if (held) held.unlock();
    CHECK(eventually([&] { return has_lock.load(); }));
    return true;
  };
  request.annotate = [](model::Thread& thread) { thread.quiet_seconds = 60; };
  const model::Thread thread = thread_with_id(dump_from_here(request), id);
  CHECK(model::has_just_got_lock(thread));
}

TEST_CASE("a running thread that blocks the signal is marked, long before the deadline") {
  const Spinner spinner(true);
  // Were the deadline waited out, the test would never end.
  const model::Thread thread =
      thread_with_id(dump_from_here({.deadline = std::chrono::hours(24), .use_perf = false}), spinner.id());
  CHECK(thread.frames.empty());
  CHECK(holds(thread.stack_problem, "blocks the dump signal"));
}

TEST_CASE("running threads are left alone on request, or with the signal turned off") {
  const Spinner spinner;
  auto request = without_perf();
  const auto silent = snapshot::Snapshotter({.pid = ::getpid(), .signal = 0}).take(request, {});
  CHECK(holds(thread_with_id(silent, spinner.id()).stack_problem, "signal is turned off"));
  request.running_threads = false;
  CHECK(holds(thread_with_id(dump_from_here(request), spinner.id()).stack_problem, "left alone"));
}

TEST_CASE("the application's own handler is never replaced" * doctest::skip(sanitized)) {
  const Spinner spinner;
  const int taken = SIGRTMAX - 3;
  struct sigaction theirs {};
  struct sigaction before {};
  theirs.sa_handler = [](int) { std::abort(); };
  ::sigaction(taken, &theirs, &before);

  check_complete_under(thread_with_id(dump_from_here(without_perf()), spinner.id()), "spin_here");
  const auto insistent = snapshot::Snapshotter({.pid = ::getpid(), .signal = taken}).take(without_perf(), {});
  CHECK(holds(thread_with_id(insistent, spinner.id()).stack_problem, "is in use"));

  struct sigaction after {};
  ::sigaction(taken, &before, &after);
  CHECK((after.sa_handler == theirs.sa_handler));
}

TEST_CASE("the signal gives a running thread's true stack every time, even if its handler is called late") {
  const Spinner spinner;
  snapshot::Snapshotter snapshotter({.pid = ::getpid()});
  auto request = without_perf();
  request.thorough = true;
  request.only_threads = {spinner.id()};
  for (int i = 0; i < 300; ++i)
    check_complete_under(snapshotter.take(request, {}).threads.at(0), "spin_here");
}

TEST_CASE("several snapshotters work at once") {
  const Spinner spinner;
  const auto count_good_stacks = [&] {
    snapshot::Snapshotter snapshotter({.pid = ::getpid()});
    auto request = patient();
    request.thorough = true;
    request.only_threads = {spinner.id()};
    int good = 0;
    for (int i = 0; i < 25; ++i) good += snapshotter.take(request, {}).threads.at(0).stack_complete ? 1 : 0;
    return good;
  };
  std::vector<std::future<int>> counts(4);
  for (auto& count : counts) count = std::async(std::launch::async, count_good_stacks);
  // Under a sanitizer this looks for races. It masks signals during a handler, which other dumps then report.
  for (auto& count : counts) CHECK(count.get() >= (sanitized ? 1 : 25));
}

TEST_CASE("perf reads a running thread that no signal could") {
  if (!perf_is_allowed()) return;
  const Spinner spinner(true);
  const auto snapshot = snapshot::Snapshotter({.pid = ::getpid(), .signal = 0}).take(patient(), {});
  check_complete_under(thread_with_id(snapshot, spinner.id()), "Spinner::spin_here()");
}

TEST_CASE("a host whose seccomp policy kills for perf_event_open or sched_setaffinity survives its dump" *
          doctest::skip(sanitized)) {
  const Outcome outcome =
      run({built("confined"), "kill", built("snapshot_test"), "--test-case=a process sees its blocked*"});
  CHECK_MESSAGE(outcome.status == 0, outcome.out);
  CHECK(holds(outcome.out, " 1 passed"));
}

TEST_CASE("a forked child dumps itself") {
  {
    const Spinner spinner;
    dump_from_here();
  }
  const pid_t child = ::fork();
  if (child == 0) {
    // ThreadSanitizer, which has a thread of its own, forbids new ones after a fork.
#ifdef __SANITIZE_THREAD__
    const int id = ::gettid();
#else
    const Spinner spinner;
    const int id = spinner.id();
#endif
    const model::Snapshot snapshot = dump_from_here();
    ::_exit(snapshot.pid == ::getpid() && thread_with_id(snapshot, id).stack_complete ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("a thread that is cancelled finishes its dump first") {
  bool dumped = false, cancelled = true;
  std::thread([&] {
    ::pthread_cancel(::pthread_self());
    dumped = !dump_from_here().threads.empty();
    ::pthread_testcancel();
    cancelled = false;
  }).join();
  CHECK(dumped);
  CHECK(cancelled);
}

TEST_CASE("endless recursion is cut off, and marked") {
  const Waiter waiter(5000);
  const model::Thread thread = thread_with_id(dump_from_here(), waiter.id());
  CHECK(thread.frames.size() == 1024);
  CHECK_FALSE(thread.stack_complete);
  CHECK(thread.stack_problem == "cut off at 1024 frames");
}

TEST_CASE("threads not reached by the deadline are listed and marked") {
  const Waiter waiter;
  const model::Snapshot snapshot = dump_from_here({.deadline = {}});
  const model::Thread thread = thread_with_id(snapshot, waiter.id());
  CHECK(holds(snapshot.unchecked, "could not be read (not reached before the dump's deadline)"));
  CHECK(thread.frames.empty());
  CHECK(holds(thread.stack_problem, "deadline"));
}

TEST_CASE("workers are shown with their pool and task") {
  const Waiter busy, idle;
  model::Pool pool{.name = "orders"};
  pool.workers = {{busy.id(), model::RunningTask{.label = "price cart", .seconds = 2.5}}, {idle.id(), {}}};
  auto request = patient();
  request.first_pool = "orders";
  const auto snapshot = snapshot::Snapshotter({.pid = ::getpid()}).take(request, {pool});

  CHECK(std::ranges::is_sorted(snapshot.threads, {}, &model::Thread::id));
  CHECK(thread_with_id(snapshot, ::getpid()).pool.empty());
  CHECK(thread_with_id(snapshot, busy.id()).task == "price cart");
  CHECK(thread_with_id(snapshot, busy.id()).task_seconds == 2.5);
  CHECK(thread_with_id(snapshot, idle.id()).pool == "orders");
  CHECK_FALSE(thread_with_id(snapshot, idle.id()).task);
}

TEST_CASE("no descriptor is held between dumps") {
  auto request = patient();
  request.lines = true;
  // libunwind opens a pipe once, at its first use.
  dump_from_here();
  const auto before = base::list_numbers("/proc/self/fd");
  snapshot::Snapshotter snapshotter({.pid = ::getpid()});
  snapshotter.take(request, {});
  CHECK(base::list_numbers("/proc/self/fd") == before);
}

TEST_CASE("exceptions still go through libgcc") {
  Dl_info owner{};
  REQUIRE(::dladdr(::dlsym(RTLD_DEFAULT, "_Unwind_Resume"), &owner) != 0);
  CHECK(holds(owner.dli_fname, "libgcc_s"));
}

}  // namespace own_process
}  // namespace threadvitals::test
