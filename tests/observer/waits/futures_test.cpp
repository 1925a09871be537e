// Waits for the futures of our pools, and for room in them, as this process sees its own.
#include <doctest/doctest.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <thread>
#include <threadvitals/detail/observation.hpp>
#include <threadvitals/thread_pool.hpp>

#include "observer/observed.hpp"
#include "observer/snapshot/pools/pool_source.hpp"
#include "observer/wording/examine.hpp"
#include "support/forked.hpp"
#include "support/gate.hpp"

namespace threadvitals::test {
namespace {

PoolOptions blocking_pool(const char* name, std::size_t threads, std::size_t queue) {
  auto options = PoolOptions::fixed(name, threads, queue);
  options.rejection = Rejection::block;
  return options;
}

/// A thread that does one thing, and is joined as it goes out of scope.
struct Waiting {
  explicit Waiting(const std::function<void()>& body)
      : thread([this, body] {
          id = ::gettid();
          body();
        }) {
    while (id == 0) std::this_thread::yield();
  }

  std::atomic<int> id{0};
  std::jthread thread;
};

struct OwnPools {
  std::vector<model::Pool> read_pools() const { return pools->read().pools; }

  model::Snapshot take(std::vector<model::Pool> as_read) {
    snapshot::Request request = patient();
    request.running_threads = false;
    request.brief = brief;
    return snapshotter.take(request, std::move(as_read));
  }

  /// The thread's wait, once `accept` does.
  template <class Accept>
  model::Wait wait_of(int id, Accept accept) {
    model::Wait wait;
    CHECK(eventually([&] {
      wait = thread_with_id(take(read_pools()), id).wait.value_or(model::Wait());
      return accept(wait);
    }));
    return wait;
  }

  model::Wait future_wait_of(int id) {
    return wait_of(id, [](const model::Wait& wait) { return wait.kind == model::WaitKind::future; });
  }

  bool is_starved(std::vector<model::Pool> as_read) {
    return std::ranges::count(wording::findings(take(std::move(as_read))), model::Kind::starvation,
                              &model::Finding::kind) > 0;
  }

  bool brief = false;
  std::unique_ptr<snapshot::PoolSource> pools = snapshot::PoolSource::of_memory(detail::ledger_memory());
  snapshot::Snapshotter snapshotter{{.pid = ::getpid()}};
};

TEST_CASE_FIXTURE(OwnPools,
                  "a future names its task while that is queued, and then the worker that runs it") {
  Gate before;
  Gate during;
  ThreadPool pool(PoolOptions::fixed("cpu", 1, 10));
  const int worker = pool.submit([] { return ::gettid(); }).get();
  pool.execute(before.task());
  const std::shared_future<void> future = pool.submit(std::string("decode"), during.task()).share();
  const Waiting patiently([future] { future.wait(); });
  const Waiting for_an_hour([future] { future.wait_for(std::chrono::hours(1)); });

  const model::Wait queued = wait_of(patiently.id, [](const model::Wait& wait) { return wait.confirmed; });
  CHECK(queued.kind == model::WaitKind::future);
  CHECK(queued.pool == "cpu");
  CHECK(queued.task.value_or("") == "decode");
  CHECK(queued.owner_id == 0);
  CHECK_FALSE(queued.timed);

  before.open();
  during.await(1);
  const model::Wait running = future_wait_of(for_an_hour.id);
  CHECK(running.pool == "cpu");
  CHECK(running.owner_id == worker);
  CHECK(running.timed);
  during.open();
}

TEST_CASE_FIXTURE(OwnPools, "a task that was handed back is in no pool, and leads to whoever then runs it") {
  Gate gate;
  Gate during;
  ThreadPool pool(PoolOptions::fixed("cpu", 1, 10));
  pool.execute(gate.task());
  const std::future<void> future = pool.submit("decode", during.task());
  std::vector<Task> tasks = pool.shutdown_now();
  const Waiting waiter([&] { future.wait(); });
  const model::Wait loose = future_wait_of(waiter.id);
  CHECK(loose.task.value_or("") == "decode");
  CHECK(loose.pool.empty());
  CHECK_FALSE(loose.confirmed);

  const Waiting caller([&] { tasks.at(0)(); });
  during.await(1);
  CHECK(future_wait_of(waiter.id).owner_id == caller.id.load());
  during.open();
  gate.open();
}

TEST_CASE_FIXTURE(OwnPools, "a future that is not ours names no task, also in memory that ours had") {
  ThreadPool pool(PoolOptions::fixed("cpu", 1, 10));
  for (int i = 0; i < 100; ++i) pool.submit("decode", [] {}).get();
  std::promise<void> promise;
  const std::future<void> future = promise.get_future();
  const Waiting waiter([&] { future.wait(); });
  const model::Wait wait = future_wait_of(waiter.id);
  CHECK_FALSE(wait.task.has_value());
  CHECK(wait.pool.empty());
  promise.set_value();
}

TEST_CASE("a forked child's copy of a future leads to no pool and no thread") {
  Gate gate;
  ThreadPool pool(PoolOptions::fixed("cpu", 1, 10));
  const std::future<void> running = pool.submit("running", gate.task());
  const std::future<void> queued = pool.submit("queued", [] {});
  gate.await(1);
  // ThreadSanitizer lets no thread start in the child of a process that had several.
#if !defined(__SANITIZE_THREAD__)
  const Outcome outcome = forked([&] {
    ThreadPool namesake(PoolOptions::fixed("cpu", 1, 10));
    namesake.submit([] {}).get();
    OwnPools child;
    const Waiting first([&] { running.wait(); });
    const Waiting second([&] { queued.wait(); });
    const auto leads_nowhere = [&](int id) {
      const model::Wait wait = child.future_wait_of(id);
      return wait.kind == model::WaitKind::future && wait.pool.empty() && wait.owner_namespace_id == 0;
    };
    ::_exit(leads_nowhere(first.id) && leads_nowhere(second.id) ? 0 : 1);
    return 1;
  });
  CHECK(outcome.status == 0);
#endif
  gate.open();
}

TEST_CASE_FIXTURE(OwnPools, "a submitter that is blocked names the pool, and stops waking") {
  Gate gate;
  ThreadPool pool(blocking_pool("stage", 1, 0));
  pool.execute(gate.task());
  const Waiting submitter([&] { pool.execute([] {}); });
  const model::Wait blocked =
      wait_of(submitter.id, [](const model::Wait& wait) { return wait.confirmed && !wait.timed; });
  CHECK(blocked.pool == "stage");
  CHECK_FALSE(blocked.task.has_value());
  CHECK_FALSE(is_starved(read_pools()));
  gate.open();
}

TEST_CASE_FIXTURE(OwnPools, "a starvation is proven at once, but not from a reading that is out of date") {
  Gate gate;
  ThreadPool pool(PoolOptions::fixed("orders", 1, 10));
  pool.execute("checkout", [&] {
    pool.execute("slow", gate.task());
    pool.submit("price", [] {}).get();
  });
  std::vector<model::Pool> before;
  CHECK(eventually([&] { return is_starved(before = read_pools()); }));

  // The first worker sleeps on, and "price" is still queued, but the new worker will come to it.
  pool.resize(2, 2);
  gate.await(1);
  CHECK_FALSE(is_starved(before));
  CHECK_FALSE(is_starved(read_pools()));
  gate.open();
  // The pool must stay open until "checkout" has ended.
  CHECK(eventually([&] { return pool.stats().completed == 3; }));
}

TEST_CASE_FIXTURE(OwnPools, "a pool that more tasks would make grow is not proven to be starved") {
  ThreadPool pool(PoolOptions::limited("orders", 1, 2, 10));
  const int worker = pool.submit([] { return ::gettid(); }).get();
  const std::future<void> checkout = pool.submit("checkout", [&] { pool.submit("price", [] {}).get(); });
  wait_of(worker, [](const model::Wait& wait) { return wait.confirmed && wait.task; });
  CHECK_FALSE(is_starved(read_pools()));
  pool.resize(2, 2);
  checkout.wait();
}

TEST_CASE_FIXTURE(OwnPools, "workers that wait for another pool's slow task are stuck, and not starved") {
  Gate database;
  auto impatient = PoolOptions::fixed("cpu", 1, 10);
  impatient.stuck_after = std::chrono::milliseconds(1);
  ThreadPool io(PoolOptions::fixed("io", 1, 10));
  ThreadPool cpu(impatient);
  const int worker = cpu.submit([] { return ::gettid(); }).get();
  cpu.execute("request", [&] { io.submit("fetch", database.task()).get(); });
  cpu.execute("request", [] {});
  database.await(1);
  future_wait_of(worker);
  CHECK(eventually([&] { return !wording::findings(take(read_pools())).empty(); }));
  const std::vector<model::Finding> findings = wording::findings(take(read_pools()));
  database.open();
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].kind == model::Kind::stuck_task);
  CHECK_HAS(findings[0].summary, "task \"fetch\" of pool io");
}

TEST_CASE_FIXTURE(OwnPools,
                  "2,000 dumps of pools that are busy with correct futures and submits find no hang") {
  ThreadPool disk(blocking_pool("disk", 1, 1));
  ThreadPool io(blocking_pool("io", 2, 0));
  ThreadPool cpu(blocking_pool("cpu", 3, 8));
  const auto read = [] { std::this_thread::sleep_for(std::chrono::microseconds(300)); };
  // Two requests at most are open, so one of the three workers is always left for a "decode".
  const auto request = [&] {
    io.submit("fetch", [&] {
        for (int i = 0; i < 3; ++i) disk.execute("read ahead", read);
        cpu.submit("decode", [&] { disk.submit("read", read).get(); }).get();
      }).get();
  };
  const auto client = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) cpu.submit("request", request).get();
  };
  const std::jthread first(client);
  const std::jthread second(client);

  brief = true;
  int queued = 0;
  int running = 0;
  int blocked = 0;
  for (int dumps = 0; dumps < 2000; ++dumps) {
    const model::Snapshot snapshot = take(read_pools());
    for (const model::Finding& finding : wording::findings(snapshot)) {
      // The pools really are full.
      if (finding.kind != model::Kind::exhaustion) FAIL_CHECK(finding.summary);
    }
    for (const model::Thread& thread : snapshot.threads) {
      if (!thread.wait || thread.wait->pool.empty()) continue;
      ++(!thread.wait->task ? blocked : thread.wait->owner_id == 0 ? queued : running);
    }
  }
  MESSAGE("waits for queued tasks: ", queued, ", for running tasks: ", running, ", for room: ", blocked);
  CHECK(queued > 0);
  CHECK(running > 0);
  CHECK(blocked > 0);
}

}  // namespace
}  // namespace threadvitals::test
