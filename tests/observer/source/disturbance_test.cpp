#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "observer/staged.hpp"
#include "observer/targets/fragile_calls.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

snapshot::Request impatient() {
  auto request = patient();
  request.thorough = true;
  return request;
}

/// Returns how many of the stacks were incomplete.
int dump_repeatedly(pid_t pid, int times, const snapshot::Request& request) {
  snapshot::Snapshotter snapshotter({.pid = pid});
  int incomplete = 0;
  for (int i = 0; i < times; ++i) {
    for (const model::Thread& thread : snapshotter.take(request, {}).threads) {
      incomplete += thread.stack_complete ? 0 : 1;
    }
  }
  return incomplete;
}

bool every_thread_is(pid_t pid, char state) {
  const auto threads = threads_of(pid);
  return std::all_of(threads.begin(), threads.end(),
                     [&](int id) { return proc::TaskFolder(pid).stat(id).value().state == state; });
}

TEST_CASE("dumps from inside cause no EINTR and no short write") {
  const FragileCalls calls;
  dump_repeatedly(::getpid(), 300, patient());
  CHECK(calls.spoiled() == 0);
}

TEST_CASE("dumps from outside cause no EINTR and no short write") {
  Staged target({built("restless"), "fragile"}, false);
  dump_repeatedly(target.pid(), 300, patient());
  CHECK(target.finish().out == "0\n");
}

TEST_CASE("without perf, a thread that is busy with system calls is marked, and --thorough reads it") {
  const Staged target({built("restless"), "signals"});
  const model::Thread left = thread_named(target.dump(without_perf()), "run-signals");
  CHECK(left.frames.empty());
  CHECK(holds(left.stack_problem, "--thorough"));
  CHECK(thread_named(target.dump(impatient()), "run-signals").stack_complete);
}

TEST_CASE("an agent whose seccomp policy refuses perf, or kills for it, still reads a thread that computes") {
  const Staged target({built("restless"), "crowd", "0", "1"});
  for (const char* action : {"refuse", "kill"}) {
    CHECK(eventually([&] {
      const Outcome outcome =
          run({built("confined"), action, built("threadvitals"), "dump", std::to_string(target.pid())});
      REQUIRE(outcome.status == 0);
      return holds(outcome.out, "restless::compute()");
    }));
  }
}

TEST_CASE("a thread in uninterruptible sleep shows its own stack") {
  const ScratchFolder folder;
  const std::string fifo = folder.path() / "fifo";
  REQUIRE(::mkfifo(fifo.c_str(), 0600) == 0);
  const Staged target({built("restless"), "vfork", fifo});
  const model::Snapshot snapshot = target.dump(impatient());
  // Lets the spawned child go.
  const base::Descriptor writer(::open(fifo.c_str(), O_WRONLY | O_CLOEXEC));

  check_complete_under(thread_named(snapshot, "vfork"), "restless::in_vfork()");
  check_complete_under(thread_named(snapshot, "spawn"), "posix_spawn");
  CHECK(thread_named(snapshot, "vfork").kernel_state == model::KernelState::uninterruptible);
  CHECK(thread_named(snapshot, "vfork").wait.value().system_call == "vfork");
}

TEST_CASE("1,000 dumps while threads allocate, throw, load libraries and walk them") {
  std::vector<std::jthread> threads;
  const auto loop = [&](auto body) {
    threads.emplace_back([body](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        for (int i = 0; i < 20; ++i) body();
        // Keeps the turns on a CPU short, which each dump has to wait for.
        std::this_thread::yield();
      }
    });
  };
  loop([] { std::vector<std::string>(50, std::string(200, 'x')).clear(); });
  loop([] {
    try {
      throw std::runtime_error("thrown");
    } catch (const std::runtime_error&) {
    }
  });
  loop([] {
    for (const char* name : {"libplugin_first.so", "libplugin_other.so"}) {
      ::dlclose(::dlopen(built(name).c_str(), RTLD_NOW));
    }
  });
  loop([] { ::dl_iterate_phdr([](dl_phdr_info*, std::size_t, void*) { return 0; }, nullptr); });

  // Five stacks a dump. A few end early, in the hand-written code of libgcc's unwinder or of a library's
  // start.
  CHECK(dump_repeatedly(::getpid(), 1000, impatient()) < 1000);
}

TEST_CASE("a dump does not need the loader's lock") {
  struct Meeting {
    std::promise<void> locked, dumped;
  } meeting;
  const auto hold_lock = [](dl_phdr_info*, std::size_t, void* argument) {
    static_cast<Meeting*>(argument)->locked.set_value();
    static_cast<Meeting*>(argument)->dumped.get_future().wait();
    return 1;
  };
  const std::jthread holder([&] { ::dl_iterate_phdr(hold_lock, &meeting); });
  meeting.locked.get_future().wait();
  auto request = patient();
  request.lines = true;
  const model::Snapshot snapshot = snapshot::Snapshotter({.pid = ::getpid()}).take(request, {});
  meeting.dumped.set_value();
  CHECK(std::any_of(snapshot.threads.begin(), snapshot.threads.end(),
                    [](const model::Thread& thread) { return is_under(thread, "dl_iterate_phdr"); }));
}

TEST_CASE("no signal of the target's is lost") {
  Staged target({built("restless"), "signals"});
  CHECK(dump_repeatedly(target.pid(), 300, impatient()) == 0);
  CHECK(target.finish().out == "0\n");
}

TEST_CASE("a stopped process shows its stacks, and stays stopped") {
  const Staged target({built("shapes_frame_pointer"), "running"});
  ::kill(target.pid(), SIGSTOP);
  REQUIRE(eventually([&] { return every_thread_is(target.pid(), 'T'); }));

  const model::Snapshot snapshot = target.dump();
  check_complete_under(thread_named(snapshot, "run-compute"), "shapes::compute()");
  check_complete_under(thread_named(snapshot, "run-clock"), "shapes::read_clock()");
  check_complete_under(thread_named(snapshot, "plain"), "shapes::plain()");
  CHECK(thread_named(snapshot, "plain").kernel_state == model::KernelState::stopped);

  check_complete_under(thread_named(target.dump(impatient()), "alloca"), "shapes::growing_frame()");
  CHECK(eventually([&] { return every_thread_is(target.pid(), 'T'); }));
}

TEST_CASE("threads may come and go during a dump") {
  Staged target({built("restless"), "churn"}, false);
  snapshot::Snapshotter snapshotter({.pid = target.pid()});
  for (int i = 0; i < 200; ++i) {
    const model::Snapshot snapshot = snapshotter.take(impatient(), {});
    REQUIRE(snapshot.threads.size() >= 3);
    for (const model::Thread& thread : snapshot.threads)
      REQUIRE(thread.stack_complete == thread.stack_problem.empty());
  }
  CHECK(target.finish().status == 0);
}

TEST_CASE("the process may exit during a dump, and its parent still learns how") {
  for (int round = 0; round < 10; ++round) {
    Staged target({built("restless"), "crowd", "50", "2"});
    std::promise<void> dumping;
    auto error = std::async(std::launch::async, [&]() -> std::string {
      snapshot::Snapshotter snapshotter({.pid = target.pid()});
      snapshotter.take(impatient(), {});
      dumping.set_value();
      try {
        while (true) snapshotter.take(impatient(), {});
      } catch (const std::runtime_error& thrown) {
        return thrown.what();
      }
    });
    dumping.get_future().wait();
    ::kill(target.pid(), SIGTERM);
    const std::string message = error.get();
    CHECK_MESSAGE((holds(message, "zombie") || holds(message, "exited")), message);
    CHECK(target.finish().status == 128 + SIGTERM);
  }
}

TEST_CASE("many more running threads than CPUs are all read") {
  const Staged target({built("restless"), "crowd", "0", "24"});
  CHECK(dump_repeatedly(target.pid(), 1, patient()) == 0);
  CHECK(dump_repeatedly(target.pid(), 1, without_perf()) == 0);
}

}  // namespace
}  // namespace threadvitals::test
