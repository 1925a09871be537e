#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "observer/open_watch.hpp"
#include "observer/staged.hpp"

namespace threadvitals::test {
namespace {

std::string refusal_of(pid_t pid) {
  try {
    snapshot::Snapshotter({.pid = pid}).take(patient(), {});
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

TEST_CASE("no such process") { CHECK(holds(refusal_of(1 << 30), "no such process 1073741824")); }

TEST_CASE("a zombie is called one") {
  const Child child({"true"});
  siginfo_t ignored{};
  REQUIRE(::waitid(P_PID, child.pid(), &ignored, WEXITED | WNOWAIT) == 0);
  CHECK(holds(refusal_of(child.pid()), "is a zombie"));
}

TEST_CASE("a process whose main thread has exited is no zombie") {
  const Staged target({built("restless"), "without-main"});
  REQUIRE(eventually([&] { return proc::TaskFolder(target.pid()).stat(target.pid())->state == 'Z'; }));
  const model::Snapshot snapshot = target.dump();
  check_complete_under(thread_named(snapshot, "survivor"), "restless::without_main()");
  CHECK(thread_with_id(snapshot, target.pid()).stack_problem == "it has exited");
  CHECK(snapshot.notes.empty());
}

TEST_CASE("a thread's id stands for its process") {
  const Staged target({built("restless"), "crowd", "2", "0"});
  const auto snapshot = snapshot::Snapshotter({.pid = threads_of(target.pid()).back()}).take(patient(), {});
  CHECK(snapshot.pid == target.pid());
  CHECK(snapshot.threads.size() == 3);
}

TEST_CASE("the workers of the pool that is asked for are read before the other threads") {
  const Staged target({built("restless"), "crowd", "2", "0"});
  std::vector<int> threads = threads_of(target.pid());
  std::erase(threads, target.pid());
  const OpenWatch watch;
  const auto watch_of = [&](int id) {
    return watch.add(base::path_of(target.pid(), "task/" + std::to_string(id) + "/syscall"));
  };
  const int other = watch_of(threads.at(0)), worker = watch_of(threads.at(1));
  auto request = patient();
  request.first_pool = "orders";
  snapshot::Snapshotter({.pid = target.pid()})
      .take(request, {{.name = "orders", .workers = {{threads.at(1)}}}});
  CHECK(watch.opened() == std::vector{worker, other});
}

TEST_CASE("a 32-bit process is listed without stacks, and says why") {
  if (!available(run({"timeout", "0.01", built("small_32_bit")}).status == 124,
                 "no 32-bit programs run here"))
    return;
  const Child child({built("small_32_bit")});
  REQUIRE(
      eventually([&] { return proc::TaskFolder(child.pid()).stat(child.pid())->name == "small_32_bit"; }));
  // An exec gives the process its name before it fills in the auxiliary vector.
  model::Snapshot snapshot;
  REQUIRE(eventually([&] {
    snapshot = snapshot::Snapshotter({.pid = child.pid()}).take(patient(), {});
    return !snapshot.stacks_readable;
  }));
  CHECK(holds(snapshot.notes.at(0), "is a 32-bit process"));
  CHECK(snapshot.threads.at(0).frames.empty());
}

TEST_CASE("under a debugger, blocked threads are still read") {
  const Staged target({built("restless"), "crowd", "1", "1"});
  model::Snapshot snapshot;
  // The end of the tracing thread lets the target go.
  std::jthread([&] {
    for (const int thread : threads_of(target.pid())) ::ptrace(PTRACE_SEIZE, thread, nullptr, nullptr);
    snapshot = target.dump(without_perf());
  }).join();
  CHECK(holds(snapshot.notes.at(0), "is traced by a debugger"));
  CHECK(holds(thread_named(snapshot, "run-compute").stack_problem, "a debugger is attached"));
  check_complete_under(thread_named(snapshot, "idle"), "restless::idle()");
}

TEST_CASE("after setuid a process says why it cannot see its waiting threads, and a thorough dump can") {
  if (!available(::geteuid() == 0, "only root can change its user")) return;
  const pid_t child = ::fork();
  if (child == 0) {
    if (::setuid(65534) != 0) ::_exit(1);
    std::atomic<int> id = 0;
    std::thread([&] {
      for (id = ::gettid();;) ::pause();
    }).detach();
    if (!eventually([&] { return id != 0 && proc::TaskFolder(::getpid()).stat(id)->state == 'S'; }))
      ::_exit(2);
    snapshot::Snapshotter snapshotter({.pid = ::getpid()});
    auto request = patient();
    const model::Snapshot plain = snapshotter.take(request, {});
    if (plain.stacks_readable || !holds(plain.notes.at(0), "PR_SET_DUMPABLE")) ::_exit(3);
    if (!thread_with_id(plain, id).frames.empty()) ::_exit(4);
    request.thorough = true;
    ::_exit(thread_with_id(snapshotter.take(request, {}), id).stack_complete ? 0 : 5);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
}

}  // namespace
}  // namespace threadvitals::test
