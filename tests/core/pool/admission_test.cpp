// Which tasks a pool takes, and what becomes of the others.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "core/faults.hpp"
#include "core/pools.hpp"
#include "support/forked.hpp"

TEST_CASE("an exhausted pool's exception gives its numbers") {
  Gate gate;
  tv::ThreadPool pool(tv::PoolOptions::fixed("orders", 2, 1));
  for (int i = 0; i < 5; ++i) pool.submit([] {}).get();
  for (int i = 0; i < 3; ++i) pool.execute(gate.task());
  CHECK_HAS(
      message_of<tv::Rejected>([&] { pool.execute([] {}); }),
      "Thread pool is EXHAUSTED! Thread Name: orders, Pool Size: 2 (active: 2, core: 2, max: 2, largest: 2), "
      "Task: 8 (completed: 5), Queue: 1 (capacity: 1), State: running, Process: ");
  CHECK_FALSE(pool.try_execute([] {}));
  gate.open();
  const tv::PoolStats stats = drained(pool);
  CHECK(stats.rejected == 2);
  CHECK(stats.completed == 8);
}

TEST_CASE("a submit after shutdown is refused for that reason") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("closed", 1, 1));
  pool.shutdown();
  try {
    pool.execute([] {});
    FAIL("accepted");
  } catch (const tv::Rejected& error) {
    CHECK(error.reason() == tv::Rejected::Reason::shutdown);
    CHECK_FALSE(tv::test::has(error.what(), "EXHAUSTED"));
  }
}

TEST_CASE("an eager pool grows before it queues") {
  for (int round = 0; round < (threadvitals::test::sanitized ? 100 : 1000); ++round) {
    Gate barrier;
    tv::ThreadPool pool(tv::PoolOptions::eager("eager", 1, 8, 100));
    // Some rounds start with workers that are just becoming idle.
    for (int i = 0; i < round % 4; ++i) pool.execute([] {});
    for (int i = 0; i < 8; ++i) pool.execute(barrier.task());
    barrier.await(8);
    barrier.open();
    REQUIRE(drained(pool).largest == 8);
  }
}

TEST_CASE("a worker is free before its future is ready") {
  const std::uint64_t rounds = threadvitals::test::sanitized ? 10'000 : 100'000;
  tv::ThreadPool pool(tv::PoolOptions::fixed("hand-off", 1, 0));
  for (std::uint64_t i = 0; i < rounds; ++i) pool.submit([] {}).get();
  CHECK(pool.stats().completed == rounds);
  CHECK(pool.stats().rejected == 0);
}

TEST_CASE("discard_oldest on a full hand-off pool drops the new task") {
  Gate gate;
  tv::ThreadPool pool(with(tv::Rejection::discard_oldest, tv::PoolOptions::fixed("lossy", 1, 0)));
  pool.execute(gate.task());
  auto dropped = pool.submit([] {});
  CHECK(is_broken(dropped));
  gate.open();
  const tv::PoolStats stats = drained(pool);
  CHECK(stats.rejected == 1);
  CHECK(stats.submitted == 1);
}

TEST_CASE("block waits for room, and is no rejection") {
  std::atomic<int> ran{0};
  tv::ThreadPool pool(with(tv::Rejection::block, tv::PoolOptions::fixed("patient", 2, 1)));
  {
    std::vector<std::jthread> producers(6);
    for (std::jthread& producer : producers) {
      producer = std::jthread([&] {
        for (int i = 0; i < 1000; ++i) pool.execute([&] { ++ran; });
      });
    }
  }
  CHECK(drained(pool).rejected == 0);
  CHECK(ran == 6000);
}

TEST_CASE("a blocked submitter gets in when the pool is resized, and out when it is shut down") {
  Gate gate;
  tv::ThreadPool pool(with(tv::Rejection::block, tv::PoolOptions::fixed("patient", 1, 0)));
  const auto submit = [&] { return message_of<tv::Rejected>([&] { pool.execute(gate.task()); }); };
  submit();
  auto second = std::async(std::launch::async, submit);
  pool.resize(2, 2);
  CHECK(second.get().empty());
  auto third = std::async(std::launch::async, submit);
  pool.shutdown();
  CHECK_HAS(third.get(), "shut down");
  gate.open();
}

TEST_CASE("a custom handler gets the task and the numbers") {
  Gate gate;
  tv::ThreadPool spare;
  tv::PoolOptions options = tv::PoolOptions::fixed("custom", 1, 0);
  options.on_rejected = [&](tv::Task task, const tv::PoolStats& stats) {
    CHECK(task.label() == "overflow");
    CHECK(stats.active == 1);
    CHECK(stats.rejected == 1);
    spare.execute(std::move(task));
  };
  tv::ThreadPool pool(options);
  pool.execute(gate.task());
  CHECK(pool.submit("overflow", [] { return 7; }).get() == 7);
  gate.open();
}

TEST_CASE("when no thread can be started a task is queued or refused, and the pool recovers") {
  Gate gate;
  tv::ThreadPool pool(tv::PoolOptions::fixed("starved", 3, 1));
  const auto refusal = [&] { return message_of<tv::Rejected>([&] { pool.execute(gate.task()); }); };
  tv::test::threads_refused = true;
  CHECK_HAS(refusal(), "cannot start a thread (Resource temporarily unavailable)");
  CHECK(pool.stats().threads == 0);
  CHECK(pool.stats().largest == 0);

  tv::test::threads_refused = false;
  CHECK(refusal().empty());
  tv::test::threads_refused = true;
  CHECK(refusal().empty());
  CHECK(pool.stats().queued == 1);
  CHECK_HAS(refusal(), "cannot start a thread");

  tv::test::threads_refused = false;
  CHECK(refusal().empty());
  gate.open();
  const tv::PoolStats stats = drained(pool);
  CHECK(stats.completed == 3);
  CHECK(stats.rejected == 2);
  CHECK(stats.largest == 2);
}

TEST_CASE("a deep queue runs in order") {
  Gate gate;
  std::vector<int> order;
  tv::ThreadPool pool(tv::PoolOptions::fixed("deep", 1, tv::unbounded));
  pool.execute(gate.task());
  for (int i = 0; i < 20'000; ++i) pool.execute([&order, i] { order.push_back(i); });
  CHECK(pool.stats().queued == 20'000);
  gate.open();
  drained(pool);
  CHECK(order.size() == 20'000);
  CHECK(std::is_sorted(order.begin(), order.end()));
}

TEST_CASE("small tasks cost no allocation once the queue has grown") {
  Gate gate;
  tv::ThreadPool pool(with(tv::Rejection::block, tv::PoolOptions::fixed("frugal", 1, 256)));
  pool.execute(gate.task());
  for (int i = 0; i < 256; ++i) pool.execute([] {});
  gate.open();
  const std::int64_t before = tv::test::allocations;
  std::array<long, 8> captured{};
  for (int i = 0; i < 50'000; ++i)
    pool.execute("a label of some length", [captured] { static_cast<void>(captured); });
  pool.submit([] {}).get();
  // A block or two of slots, the future's state, and the report of a long wait on a busy machine.
  CHECK(tv::test::allocations - before < 100);
}

TEST_CASE("a submit makes no system call while the workers are busy" *
          doctest::skip(threadvitals::test::sanitized)) {
  constexpr int no_seccomp = 77;
  const auto submit_under_filter = [] {
    Gate warm_up;
    Gate busy;
    tv::ThreadPool pool(tv::PoolOptions::fixed("silent", 1, 1000));
    pool.execute(warm_up.task());
    for (int i = 0; i < 900; ++i) pool.execute([] {});
    pool.execute(busy.task());
    warm_up.open();
    busy.await(1);

    // Where the kernel has no clock in the vDSO, reading it is the one call.
    std::array<sock_filter, 5> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog filter{steps.size(), steps.data()};
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) ::_exit(no_seccomp);
    for (int i = 0; i < 800; ++i) pool.execute("labelled", [] {});
    ::_exit(0);
    return 1;
  };
  const int status = tv::test::forked(submit_under_filter).status;
  if (status == no_seccomp) {
    MESSAGE("skipped: there is no seccomp here, as under qemu-user");
  } else {
    CHECK(status == 0);
  }
}

TEST_CASE("a task that the caller runs gets no hooks") {
  tv::PoolOptions options = with(tv::Rejection::caller_runs, tv::PoolOptions::fixed("hooked", 1, 0));
  std::vector<std::string> hooked;
  options.before_task = [&](std::string_view label) { hooked.emplace_back(label); };
  options.after_task = [&](std::string_view label, const std::exception_ptr&) { hooked.emplace_back(label); };
  Gate gate;
  tv::ThreadPool pool(options);
  pool.execute("worker's", gate.task());
  bool ran = false;
  pool.execute("caller's", [&] { ran = true; });
  gate.open();
  const tv::PoolStats stats = drained(pool);
  CHECK(ran);
  CHECK(hooked == std::vector<std::string>{"worker's", "worker's"});
  CHECK(stats.rejected == 1);
  CHECK(stats.submitted == 1);
}
