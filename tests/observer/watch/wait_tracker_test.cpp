#include "observer/watch/wait_tracker.hpp"

#include <doctest/doctest.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "observer/source/live/live_process.hpp"
#include "support/eventually.hpp"
#include "support/sanitized.hpp"

namespace threadvitals::test {

TEST_CASE("a thread that falls asleep during a scan has not got through its own lock" *
          doctest::skip(sanitized)) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  std::atomic<int> id{0};
  std::atomic<int> locked{0};
  std::atomic<bool> may_lock{false};
  std::jthread waiter([&] {
    id = ::gettid();
    may_lock.wait(false);
    for (; locked < 3; ++locked) ::pthread_mutex_lock(&mutex);
    ::pthread_mutex_unlock(&mutex);
  });
  REQUIRE(eventually([&] { return id != 0; }));

  const auto source = live::opener(::getpid())();
  watch::ThreadRecord thread{id};
  thread.wait.namespace_id = id;
  std::set<std::uint64_t> gates;
  const auto counts = [&] { return source->run_counts(id).value_or(source::RunCounts()); };
  const auto scan_with = [&](const source::RunCounts& read) {
    watch::WaitState wait = thread.wait;
    wait.counts = read;
    thread.wait = watch::WaitTracker({*source, {}, gates, {}}).next_wait(thread, wait);
  };
  const auto sleeps_after = [&](int times) {
    return eventually([&] {
      const auto call = locked == times ? source->system_call(id) : std::nullopt;
      return call && !call->running && call->arguments[0] == reinterpret_cast<std::uintptr_t>(&mutex);
    });
  };

  const source::RunCounts before_its_sleep = counts();
  may_lock = true;
  may_lock.notify_one();
  CHECK(sleeps_after(1));
  scan_with(before_its_sleep);
  scan_with(counts());
  CHECK(thread.wait.waits_for_itself());
  CHECK_FALSE(thread.wait.at_gate);

  ::pthread_mutex_unlock(&mutex);
  CHECK(sleeps_after(2));
  scan_with(counts());
  CHECK(thread.wait.at_gate);
  ::pthread_mutex_unlock(&mutex);
}

}  // namespace threadvitals::test
