#include <thread>

#include "core/group/groups.hpp"
#include "core/group/observed.hpp"

using Left = std::map<std::string, Numbers>;

TEST_CASE("shutdown drains all but halted keys, which shutdown_now then hands back") {
  Journal journal;
  NumberGroup group({.lanes = 1}, journal.handler(), halt_quietly);
  journal.block(group, "a");
  send(group, "a", range(1, 3));
  send(group, "bad", {poison, 1});
  send(group, "b", range(1, 3));
  group.shutdown();
  CHECK(group.stats().state == tv::PoolState::shutting_down);
  CHECK_FALSE(group.try_execute("a", 4));
  CHECK_FALSE(group.await_termination(1ms));
  journal.gate.open();
  REQUIRE(group.await_termination(2min));
  CHECK(journal.handled("a") == range(1, 3));
  CHECK(journal.handled("b") == range(1, 3));
  CHECK_FALSE(group.resume("bad"));
  CHECK(group.shutdown_now() == Left{{"bad", {poison, 1}}});
  CHECK(group.shutdown_now().empty());
  CHECK(group.completed_through() == 4);
  CHECK(group.flush("b"));
  CHECK_FALSE(group.flush("bad"));
  const tv::PoolStats stats = group.stats();
  CHECK(stats.state == tv::PoolState::terminated);
  CHECK(stats.threads == 0);
  CHECK(stats.completed == 7);
  CHECK(stats.dropped == 2);
}

TEST_CASE("shutdown_now puts a running batch that fails back in its place") {
  Journal journal;
  NumberGroup group(
      {.lanes = 1, .max_batch = 2},
      [&](tv::Batch<int> batch) {
        journal.handler()(batch);
        throw std::runtime_error("rolled back");
      },
      halt_quietly);
  journal.block(group, "a");
  send(group, "a", range(1, 3));
  send(group, "b", {1});
  SUBCASE("if it ends in time") {
    std::jthread opener([&] {
      if (eventually([&] { return group.stats().state != tv::PoolState::running; })) journal.gate.open();
    });
    CHECK(group.shutdown_now(1h) == Left{{"a", {blocker, 1, 2, 3}}, {"b", {1}}});
  }
  SUBCASE("or else keeps it for the next call") {
    CHECK(group.shutdown_now(0s) == Left{{"a", {1, 2, 3}}, {"b", {1}}});
    journal.gate.open();
    CHECK_FALSE(group.flush());
    CHECK(group.shutdown_now() == Left{{"a", {blocker}}});
  }
  CHECK(group.await_termination(2min));
  CHECK(group.completed_through() == 0);
  CHECK(group.stats().dropped == 5);
}

TEST_CASE("the destructor refuses waiting producers, and drains") {
  Journal journal;
  auto group = std::make_unique<NumberGroup>(
      tv::GroupOptions{
          .name = "ending", .lanes = 1, .queue_capacity = 1, .total_capacity = 3, .exhausted_after = 1ms},
      journal.handler());
  journal.block(*group, "a");
  group->execute("a", 1);
  group->execute("b", 1);
  const auto refusal_for = [&](const char* key) {
    return std::async(std::launch::async,
                      [key, &to = *group] { return message_of<tv::Rejected>([&] { to.execute(key, 2); }); });
  };
  auto at_key = refusal_for("a");
  auto at_total = refusal_for("c");
  REQUIRE(stalled("ending", 2));
  std::jthread owner([&] { group.reset(); });
  CHECK_HAS(at_key.get(), "shut down");
  CHECK_HAS(at_total.get(), "shut down");
  journal.gate.open();
  owner.join();
  CHECK(journal.handled("a") == Numbers{1});
  CHECK(journal.handled("b") == Numbers{1});
}

TEST_CASE("a group may be stopped by its own handler") {
  Gate gate;
  Left left;
  NumberGroup group({.lanes = 1}, [&](tv::Batch<int>) {
    gate.pass();
    left = group.shutdown_now(1h);
  });
  group.execute("a", 1);
  gate.await(1);
  send(group, "a", {2, 3});
  gate.open();
  REQUIRE(group.await_termination(2min));
  CHECK(left == Left{{"a", {2, 3}}});
  CHECK(group.completed_through() == 1);
  CHECK_FALSE(group.flush("a"));
}

TEST_CASE("a group that its own handler destroys drains in the background") {
  for (int round = 0; round < 50; ++round) {
    std::promise<void> freed;
    std::atomic<std::size_t> handled{0};
    std::unique_ptr<NumberGroup> group;
    std::shared_ptr<void> witness(nullptr, [&](void*) { freed.set_value(); });
    group = std::make_unique<NumberGroup>(tv::GroupOptions{.lanes = 2},
                                          [&, witness = std::move(witness)](tv::Batch<int> batch) {
                                            handled += batch.messages.size();
                                            if (batch.key != "last") return;
                                            send(*group, "after", range(1, 10));
                                            group.reset();
                                          });
    std::future<void> done = freed.get_future();
    group->execute("last", 0);
    done.wait();
    CHECK(handled == 11);
  }
}
