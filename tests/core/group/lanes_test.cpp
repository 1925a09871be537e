// Batches, and which lane takes which key.
#include <pthread.h>

#include <array>
#include <set>

#include "core/group/groups.hpp"

namespace {

std::set<std::size_t> lanes_of(const Journal& journal, const std::string& key_start) {
  std::set<std::size_t> lanes;
  for (const Journal::Call& call : journal.calls()) {
    if (call.key.starts_with(key_start)) lanes.insert(call.lane);
  }
  return lanes;
}

using LaneSet = std::set<std::size_t>;

}  // namespace

TEST_CASE("waiting messages are merged, in order, up to max_batch") {
  Journal journal;
  NumberGroup group({.lanes = 2, .max_batch = 4}, journal.handler());
  journal.block(group, "a");
  for (int message = 1; message <= 10; ++message) CHECK(group.execute("a", message) == message + 1);
  const tv::PoolStats held = group.stats();
  CHECK(held.active == 1);
  CHECK(held.queued == 10);
  CHECK(held.threads == 2);
  journal.gate.open();
  CHECK(group.flush());
  CHECK(journal.batches("a") == std::vector<Numbers>{{blocker}, range(1, 4), range(5, 8), {9, 10}});
  CHECK(group.stats().completed == 11);
}

TEST_CASE("a blocked key delays no other while a lane is free, and holds completed_through back") {
  Journal journal;
  NumberGroup group({.lanes = 2}, journal.handler());
  CHECK(group.completed_through() == 0);
  send(group, "before", {1, 2});
  journal.block(group, "stuck");
  group.execute("stuck", 1);
  for (int key = 0; key < 50; ++key) {
    group.execute(std::to_string(key), key);
    CHECK(group.flush(std::to_string(key)));
  }
  CHECK(group.flush("before"));
  CHECK(group.flush("never seen"));
  CHECK(group.completed_through() == 2);
  CHECK_FALSE(group.flush_for(1ms));
  CHECK_FALSE(group.flush_for("stuck", 1ms));
  journal.gate.open();
  CHECK(group.flush_for(std::chrono::hours::max()));
  CHECK(group.completed_through() == 54);
}

TEST_CASE("keys that are ready together get a lane each") {
  Journal journal;
  NumberGroup group({.lanes = 8}, journal.handler());
  for (int key = 0; key < 8; ++key) group.execute(std::to_string(key), blocker);
  journal.gate.await(8);
  journal.gate.open();
  CHECK(group.flush());
  CHECK(lanes_of(journal, "").size() == 8);
}

TEST_CASE("busy keys take turns") {
  Journal journal;
  NumberGroup group({.lanes = 1, .max_batch = 2}, journal.handler());
  journal.block(group, "-");
  send(group, "h", range(1, 10));
  send(group, "a", range(1, 4));
  send(group, "b", {1});
  journal.gate.open();
  CHECK(group.flush());
  std::string order;
  for (const Journal::Call& call : journal.calls()) order += call.key;
  CHECK(order == "-habhahhh");
}

TEST_CASE("flush waits only for what was accepted before it") {
  std::atomic<bool> more{true};
  NumberGroup group({.lanes = 1}, [&](tv::Batch<int>) {
    if (more) group.execute("endless", 0);
  });
  group.execute("endless", 0);
  CHECK(group.flush());
  CHECK(group.flush("endless"));
  more = false;
  CHECK(eventually(
      [&] { return group.stats().completed == group.stats().submitted && group.stats().active == 0; }));
}

TEST_CASE("sticky keys go to lanes round-robin, and stay while idle") {
  Journal journal;
  NumberGroup group({.lanes = 3, .assignment = tv::Assignment::sticky, .check_interval = 1ms},
                    journal.handler());
  for (int round = 0; round < 50; ++round) {
    for (int key = 0; key < 7; ++key) group.execute(std::to_string(key), round);
    CHECK(group.flush());
  }
  for (std::size_t key = 0; key < 7; ++key) CHECK(lanes_of(journal, std::to_string(key)) == LaneSet{key % 3});
}

TEST_CASE("sticky keys past those that are remembered stay too") {
  constexpr int keys = 18'000;
  std::vector<std::size_t> first_lane(keys, 9);
  std::atomic<int> moves{0};
  NumberGroup group({.lanes = 3, .assignment = tv::Assignment::sticky, .check_interval = 1ms},
                    [&](tv::Batch<int> batch) {
                      const std::size_t before = std::exchange(first_lane[batch.messages[0]], batch.lane);
                      if (before != 9 && before != batch.lane) ++moves;
                    });
  for (const int first : {0, 16'000}) {
    for (int key = first; key < keys; ++key) group.execute(std::to_string(key), key);
    CHECK(group.flush());
  }
  CHECK(moves == 0);
  CHECK(LaneSet(first_lane.begin() + 17'000, first_lane.end()) == LaneSet{0, 1, 2});
}

TEST_CASE("a pin reserves a lane") {
  for (const auto assignment : {tv::Assignment::balanced, tv::Assignment::sticky}) {
    Journal journal;
    NumberGroup group({.lanes = 3, .assignment = assignment}, journal.handler());
    group.pin("first", 1);
    journal.block(group, "other a");
    journal.block(group, "other b");
    for (int key = 0; key < 10; ++key) group.execute("other " + std::to_string(key), key);
    send(group, "first", range(1, 5));
    CHECK(group.flush("first"));
    CHECK(group.stats().queued == 10);
    journal.gate.open();
    CHECK(group.flush());
    CHECK(lanes_of(journal, "first") == LaneSet{1});
    CHECK(lanes_of(journal, "other") == LaneSet{0, 2});
  }
}

TEST_CASE("a late pin moves waiting keys, and with every lane pinned other keys still run") {
  Journal journal;
  NumberGroup group({.lanes = 2, .assignment = tv::Assignment::sticky}, journal.handler());
  journal.block(group, "first");
  send(group, "on 1", {1});
  send(group, "behind first", {1});
  group.pin("first", 0);
  CHECK(group.flush("behind first"));
  CHECK(lanes_of(journal, "behind") == LaneSet{1});
  journal.gate.open();
  group.pin("second", 1);
  send(group, "newcomer", {1});
  CHECK(group.flush());
  CHECK(journal.handled("newcomer") == Numbers{1});
}

TEST_CASE("lanes have named threads") {
  std::array<char, 16> name{};
  NumberGroup group({.name = "a name that is too long", .lanes = 2}, [&](tv::Batch<int>) {
    ::pthread_getname_np(::pthread_self(), name.data(), name.size());
  });
  group.pin("", 1);
  group.execute("", 1);
  CHECK(group.flush());
  CHECK(std::string(name.data()) == "a name that i-2");
}

TEST_CASE("a message may be move-only and over-aligned, and hold its own key") {
  struct alignas(128) Row {
    std::string table;
    std::shared_ptr<int> alive;
    std::unique_ptr<int> value;
  };
  const auto alive = std::make_shared<int>();
  const std::string table(300, 't');
  Numbers seen;
  tv::ExecutorGroup<Row> group({.lanes = 2}, [&](tv::Batch<Row> batch) {
    for (const Row& row : batch.messages) {
      if (batch.key == row.table && reinterpret_cast<std::uintptr_t>(&row) % 128 == 0)
        seen.push_back(*row.value);
    }
  });
  for (int value = 1; value <= 500; ++value) {
    Row row{table, alive, std::make_unique<int>(value)};
    const std::string_view key = row.table;
    group.execute(key, std::move(row));
  }
  CHECK(group.flush(table));
  CHECK(seen == range(1, 500));
  CHECK(alive.use_count() == 1);
}

TEST_CASE("invalid options are refused by name") {
  const auto complaint = [](const tv::GroupOptions& options) {
    return message_of<std::invalid_argument>(
        [&] { const NumberGroup group(options, [](tv::Batch<int>) {}); });
  };
  CHECK_HAS(complaint({.name = ""}), "name");
  CHECK_HAS(complaint({.lanes = 0}), "lanes is 0, and must be from 1 to 4096");
  CHECK_HAS(complaint({.lanes = 4097}), "lanes");
  CHECK_HAS(complaint({.queue_capacity = 0}), "queue_capacity is 0");
  CHECK_HAS(complaint({.max_batch = static_cast<std::size_t>(-5)}), "max_batch is -5");
  CHECK_HAS(complaint({.assignment = tv::Assignment{7}}), "assignment");
  CHECK_HAS(complaint({.total_capacity = 0}), "total_capacity");
  CHECK_HAS(complaint({.stuck_after = 0s}), "stuck_after");
  CHECK_HAS(complaint({.stack_size = 1}), "stack_size");
  CHECK_HAS(complaint({.check_interval = 0s}), "check_interval");
  CHECK(complaint({.queue_capacity = tv::unbounded,
                   .max_batch = tv::unbounded,
                   .check_interval = std::chrono::nanoseconds::max()})
            .empty());
  CHECK_HAS(message_of<std::invalid_argument>([] { const NumberGroup group({}, nullptr); }), "handler");
  NumberGroup group({.lanes = 2}, [](tv::Batch<int>) {});
  CHECK_HAS(message_of<std::invalid_argument>([&] { group.pin("a", 2); }),
            "lane is 2, and must be from 0 to 1");
}
