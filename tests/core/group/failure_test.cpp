// Handlers that throw, and lanes that die.
#include <pthread.h>
#include <sys/syscall.h>

#include <set>

#include "core/faults.hpp"
#include "core/group/groups.hpp"
#include "core/group/observed.hpp"
#include "support/forked.hpp"

TEST_CASE("with no callback a key halts, keeps its messages, is reported, and goes on at resume") {
  const tv::test::Outcome outcome = tv::test::forked([] {
    Journal journal;
    NumberGroup group({.name = "replay", .lanes = 1}, journal.handler());
    send(group, "a", {1});
    if (!group.flush() || group.resume("a")) return 1;
    send(group, "a", {poison, 2});
    if (group.flush() || group.flush("a") || group.halted_keys() != std::vector<std::string>{"a"}) return 2;
    send(group, "a", {3});
    send(group, "b", range(1, 5));
    if (!group.flush("b") || group.completed_through() != 1 || group.stats().queued != 3) return 3;
    journal.cured = true;
    if (!group.resume("a") || !group.flush() || !group.halted_keys().empty()) return 4;
    if (journal.handled("a") != Numbers{1, poison, 2, 3} || group.completed_through() != 9) return 5;
    return group.stats().worker_deaths == 0 && group.stats().failed == 0 ? 0 : 6;
  });
  CHECK(outcome.status == 0);
  CHECK(outcome.err ==
        "threadvitals: key \"a\" of group replay is halted until it is resumed, by std::runtime_error: no "
        "such column\n");
}

TEST_CASE("a retry offers the same batch, and counts its attempts") {
  Journal journal;
  std::vector<std::size_t> attempts;
  NumberGroup group({.lanes = 1}, journal.handler(), [&](const tv::Failure<int>& failure) {
    attempts.push_back(failure.attempt);
    CHECK(message_of<std::runtime_error>([&] { std::rethrow_exception(failure.error); }) == "no such column");
    group.execute(failure.batch.key, static_cast<int>(failure.attempt));
    journal.cured = failure.attempt == 3;
    return tv::Recovery::retry(1ms * (failure.attempt - 1));
  });
  send(group, "a", {poison});
  CHECK(group.flush());
  CHECK(group.flush());
  CHECK(attempts == std::vector<std::size_t>{1, 2, 3});
  CHECK(journal.batches("a") == std::vector<Numbers>{{poison}, {poison}, {poison}, {poison}, {1, 2, 3}});
}

TEST_CASE("a key that waits to retry holds no lane, and a shorter delay ends first") {
  Journal journal;
  NumberGroup group({.lanes = 1, .check_interval = 1h}, journal.handler(),
                    [&](const tv::Failure<int>& failure) {
                      journal.cured = failure.batch.key == "soon";
                      return tv::Recovery::retry(journal.cured ? 1ms : std::chrono::duration<double>::max());
                    });
  send(group, "late", {poison});
  send(group, "soon", {poison});
  CHECK(group.flush("soon"));
  CHECK(group.completed_through() == 0);
  CHECK(journal.batches("late").size() == 1);
  CHECK(group.shutdown_now() == std::map<std::string, Numbers>{{"late", {poison}}});
}

TEST_CASE("splitting finds the bad message wherever it is, in few calls") {
  for (int bad = 0; bad < 64; ++bad) {
    Journal journal;
    NumberGroup group({.lanes = 1, .max_batch = 64}, journal.handler(), [](const tv::Failure<int>& failure) {
      return failure.batch.messages.size() > 1 ? tv::Recovery::split() : tv::Recovery::skip();
    });
    Numbers messages = range(0, 63);
    messages[bad] = poison;
    journal.block(group, "a");
    send(group, "a", messages);
    journal.gate.open();
    CHECK(group.flush());
    std::erase(messages, poison);
    CHECK(journal.handled("a") == messages);
    CHECK(journal.calls().size() <= 15);
    CHECK(group.stats().failed == 1);
    CHECK(group.completed_through() == 65);
  }
}

TEST_CASE("a key halts if one message is split, or if on_failure throws") {
  const tv::test::Outcome outcome = tv::test::forked([] {
    Journal journal;
    NumberGroup group({.lanes = 1}, journal.handler(), [](const tv::Failure<int>& failure) {
      if (failure.batch.key == "b") throw 42;
      return tv::Recovery::split();
    });
    send(group, "a", {1, 2, poison, 3});
    send(group, "b", {poison});
    return !group.flush() && group.halted_keys().size() == 2 && journal.handled("a") == Numbers{1, 2} ? 0 : 1;
  });
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.err, "key \"a\" of group group is halted");
  CHECK_HAS(outcome.err, "on_failure of pool group threw int");
  CHECK_HAS(outcome.err, "key \"b\" of group group is halted");
  CHECK_HAS(outcome.err, "destroyed with messages that it had not handled (3)");
}

TEST_CASE("a resume that overtakes the halt it answers is not lost") {
  Journal journal;
  Gate deciding;
  NumberGroup group({.lanes = 1}, journal.handler(), [&](const tv::Failure<int>&) {
    deciding.pass();
    return tv::Recovery::halt();
  });
  send(group, "a", {poison});
  deciding.await(1);
  journal.cured = true;
  CHECK(group.resume("a"));
  deciding.open();
  CHECK(group.flush());
}

TEST_CASE("a lane whose thread dies is replaced, and carries on with the unfinished batch") {
  std::function<void()> die = [] { ::pthread_exit(nullptr); };
  std::string cause = "its thread exited or was cancelled";
  std::size_t deaths = 1;
  bool in_callback = false;
  // Only a thread that vanishes has to wait for a check.
  std::chrono::nanoseconds check_interval = 1h;
  SUBCASE("pthread_exit") {}
  SUBCASE("again and again") { deaths = 6; }
  SUBCASE("in on_failure") { in_callback = true; }
  SUBCASE("cancellation") {
    if (tv::test::skipped_under_sanitizer()) return;
    die = [] {
      ::pthread_cancel(::pthread_self());
      ::pause();
    };
  }
  SUBCASE("a raw exit") {
    if (tv::test::skipped_under_sanitizer()) return;
    die = [] { ::syscall(SYS_exit, 0); };
    cause = "its thread vanished";
    check_interval = 1ms;
  }
  const tv::test::Outcome outcome = tv::test::forked([&] {
    Journal journal;
    std::set<pid_t> threads;
    const auto handler = [&](tv::Batch<int> batch) {
      journal.handler()(batch);
      if (batch.messages[0] != 1) return;
      threads.insert(::gettid());
      if (threads.size() > deaths) return;
      if (in_callback) throw std::runtime_error("first this");
      die();
    };
    NumberGroup group({.name = "mortal", .lanes = 3, .max_batch = 2, .check_interval = check_interval},
                      handler, [&](const tv::Failure<int>&) { return die(), tv::Recovery::skip(); });
    journal.block(group, "a");
    send(group, "a", range(1, 4));
    journal.gate.open();
    if (!group.flush()) return 1;
    std::vector<Numbers> expected(deaths + 1, {1, 2});
    expected.insert(expected.begin(), {blocker});
    expected.push_back({3, 4});
    if (journal.batches("a") != expected || journal.calls()[1].lane != journal.calls()[2].lane) return 2;
    if (!eventually([&] { return group.stats().threads == 3; })) return 3;
    const tv::PoolStats stats = group.stats();
    return stats.worker_deaths == deaths && stats.worker_replacements == deaths && stats.completed == 5 ? 0
                                                                                                        : 4;
  });
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.err, "of pool mortal died in task \"a\": " + cause);
}

TEST_CASE("a lane that is cancelled while idle is replaced" * doctest::skip(threadvitals::test::sanitized)) {
  const tv::test::Outcome outcome = tv::test::forked([] {
    pthread_t thread{};
    NumberGroup group({.lanes = 1}, [&](tv::Batch<int>) { thread = ::pthread_self(); });
    group.execute("a", 1);
    group.flush();
    ::pthread_cancel(thread);
    if (!eventually([&] { return group.stats().worker_replacements == 1; })) return 1;
    group.execute("a", 2);
    return group.flush() && group.stats().completed == 2 ? 0 : 2;
  });
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.err, "died between tasks");
}

TEST_CASE("where no thread can be started") {
  const auto die_once = [died = false](tv::Batch<int>) mutable {
    if (!std::exchange(died, true)) ::pthread_exit(nullptr);
  };
  const auto after_death = [&](std::size_t lanes, auto check) {
    return tv::test::forked([&] {
      NumberGroup group({.lanes = lanes}, die_once);
      tv::test::threads_refused = true;
      group.execute("a", 1);
      return eventually([&] { return group.stats().worker_deaths == 1; }) && check(group) ? 0 : 1;
    });
  };
  SUBCASE("the constructor throws, and leaves nothing behind") {
    tv::test::threads_refused = true;
    CHECK_HAS(message_of<std::system_error>([&] { const NumberGroup group({.name = "never"}, die_once); }),
              "group never cannot start");
    tv::test::threads_refused = false;
    CHECK_THROWS(observed("never"));
  }
  SUBCASE("a dead lane is replaced as soon as one can") {
    const auto recovers = [](NumberGroup& group) {
      const bool waited = !group.flush_for(5ms) && group.stats().threads == 0;
      tv::test::threads_refused = false;
      return waited && group.flush() && group.stats().worker_replacements == 1;
    };
    CHECK(after_death(1, recovers).status == 0);
  }
  SUBCASE("another lane takes over its key") {
    CHECK(after_death(2, [](NumberGroup& group) {
            return group.flush() && group.stats().threads == 1;
          }).status == 0);
  }
  SUBCASE("the destructor gives up, and says what is lost") {
    const tv::test::Outcome outcome = after_death(1, [](NumberGroup&) { return true; });
    CHECK(outcome.status == 0);
    CHECK_HAS(outcome.err, "had not handled (1)");
  }
}
