// Full queues, and the producers that wait at them.
#include <thread>

#include "core/group/groups.hpp"
#include "core/group/observed.hpp"

TEST_CASE("a full queue blocks that key's producer and no other") {
  Journal journal;
  NumberGroup group({.name = "full", .lanes = 2, .queue_capacity = 2, .exhausted_after = 1ms},
                    journal.handler());
  journal.block(group, "a");
  CHECK(group.try_execute("a", 1) == 2);
  CHECK(group.try_execute_for("a", 2, 1h) == 3);
  CHECK_FALSE(group.try_execute("a", 9));
  CHECK_FALSE(group.try_execute_for("a", 9, 5ms));
  std::jthread producer([&] { send(group, "a", range(3, 20)); });
  REQUIRE(stalled("full", 1));
  send(group, "b", range(1, 20));
  CHECK(group.flush("b"));
  CHECK(group.stats().queued == 2);
  journal.gate.open();
  producer.join();
  CHECK(group.flush());
  CHECK(journal.handled("a") == range(1, 20));
  CHECK(group.stats().rejected == 2);
}

TEST_CASE("a refused message is left as it was") {
  using Boxed = std::unique_ptr<int>;
  Gate gate;
  tv::ExecutorGroup<Boxed> group({.lanes = 1, .total_capacity = 1}, [&](tv::Batch<Boxed>) { gate.pass(); });
  group.execute("a", nullptr);
  Boxed message = std::make_unique<int>(7);
  const auto offered = [&]() -> Boxed&& { return std::move(message); };
  CHECK_FALSE(group.try_execute("a", offered()));
  CHECK_FALSE(group.try_execute_for("b", offered(), 1ms));
  group.shutdown();
  CHECK_HAS(message_of<tv::Rejected>([&] { group.execute("a\n", offered()); }),
            "shut down! Group: group, Key: a\\x0a");
  CHECK(message != nullptr);
  gate.open();
}

TEST_CASE("the total capacity counts weight, waiting or in a handler, across keys") {
  Journal journal;
  NumberGroup group({.lanes = 1, .total_capacity = 100}, journal.handler());
  journal.block(group, "a");
  CHECK(group.try_execute("b", 1, 60));
  CHECK_FALSE(group.try_execute("c", 1, 40));
  CHECK(group.try_execute("c", 1, 39));
  CHECK_FALSE(group.try_execute("d", 1, 0));
  journal.gate.open();
  CHECK(group.flush());
  CHECK(group.try_execute("d", 1, 100));
}

TEST_CASE("a message heavier than the total capacity goes in alone, and light ones cannot keep it out") {
  Journal journal;
  NumberGroup group({.name = "heavy", .lanes = 2, .total_capacity = 10, .exhausted_after = 1ms},
                    journal.handler());
  journal.block(group, "a");
  std::jthread heavy([&] { group.execute("b", 1, tv::unbounded); });
  REQUIRE(stalled("heavy", 1));
  CHECK_FALSE(group.try_execute("b", 9));
  std::jthread light([&] { group.execute("b", 2); });
  REQUIRE(stalled("heavy", 2));
  journal.gate.open();
  heavy.join();
  light.join();
  CHECK(group.flush());
  CHECK(journal.batches("b") == std::vector<Numbers>{{1}, {2}});
}

TEST_CASE("a message that cannot fit beside a halted key keeps no other key out") {
  Journal journal;
  NumberGroup group({.name = "beside", .lanes = 1, .total_capacity = 100, .exhausted_after = 1ms},
                    journal.handler(), halt_quietly);
  journal.block(group, "a");
  group.execute("bad", poison, 10);
  std::jthread heavy([&] { group.execute("heavy", 1, 95); });
  REQUIRE(stalled("beside", 1));
  journal.gate.open();
  send(group, "light", range(1, 200));
  CHECK(group.flush("light"));
  CHECK(journal.handled("heavy").empty());
  journal.cured = true;
  REQUIRE(group.resume("bad"));
  heavy.join();
  CHECK(group.flush());
  CHECK(journal.handled("heavy") == Numbers{1});
}

TEST_CASE("a producer that gives up makes way for the next") {
  if (tv::test::skipped_under_sanitizer()) return;
  Journal journal;
  NumberGroup group({.name = "way", .lanes = 2, .total_capacity = 10, .exhausted_after = 1ms},
                    journal.handler());
  journal.block(group, "a");
  std::thread heavy([&] { group.execute("b", 1, 10); });
  REQUIRE(stalled("way", 1));
  std::thread light([&] { group.execute("b", 2); });
  REQUIRE(stalled("way", 2));
  ::pthread_cancel(heavy.native_handle());
  heavy.join();
  light.join();
  CHECK(stalled("way", 0));
  journal.gate.open();
  CHECK(group.flush());
  CHECK(journal.handled("b") == Numbers{2});
}

TEST_CASE("a handler may add to its own group, but never waits for it") {
  std::string refusal;
  std::string misuse;
  NumberGroup group({.lanes = 1, .queue_capacity = 3}, [&](tv::Batch<int> batch) {
    if (batch.key != "first") return;
    refusal = message_of<tv::Rejected>([&] { send(group, "second", range(1, 4)); });
    misuse = message_of<std::logic_error>([&] { group.flush(); });
  });
  group.execute("first", 0);
  CHECK(group.flush());
  CHECK_HAS(refusal, "its own handler cannot wait");
  CHECK_HAS(misuse, "cannot flush its own group");
  CHECK(group.stats().submitted == 4);
}
