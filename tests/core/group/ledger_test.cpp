// What an observer sees of a group that does nothing to help it.
#include "core/group/groups.hpp"
#include "core/group/observed.hpp"

namespace {

using Depths = std::map<std::string, std::uint64_t>;

Depths listed_depths(const std::string& group) {
  Depths depths;
  for (const auto& key : observed_group(group).keys) depths[key.key] = key.queued;
  return depths;
}

std::uint64_t listed_age(const std::string& group, const std::string& name) {
  for (const auto& key : observed_group(group).keys) {
    if (key.key == name) return key.oldest_queued_ticks;
  }
  return 0;
}

}  // namespace

TEST_CASE("the ledger is right while every lane is blocked") {
  Journal journal;
  NumberGroup group({.name = "seen", .lanes = 1, .max_batch = 3, .check_interval = 1h}, journal.handler());
  const std::string long_key(200, 'k');
  journal.block(group, "held");
  send(group, "old", {1});
  send(group, "held", range(1, 5));
  send(group, long_key, {1, 2});

  CHECK(listed_depths("seen") == Depths{{"old", 1}, {"held", 5}, {long_key.substr(0, 117) + "...", 2}});
  const std::uint64_t age_before = listed_age("seen", "old");
  const tv::ledger::PoolReading held = observed("seen");
  CHECK(age_before > 0);
  CHECK(held.counts.oldest_queued_ticks >= age_before);
  CHECK(held.counts.oldest_queued_ticks <= listed_age("seen", "old"));
  CHECK(held.counts.active == 1);
  CHECK(held.counts.queued == 8);
  CHECK(held.counts.submitted == 9);
  CHECK(held.workers.at(0).task.value_or(tv::ledger::TaskReading()).label == "held");

  journal.gate.open();
  CHECK(group.flush());
  const tv::ledger::PoolReading done = observed("seen");
  const tv::ledger::GroupRecord numbers = observed_group("seen").numbers;
  CHECK(listed_depths("seen").empty());
  CHECK(done.counts.oldest_queued_ticks == 0);
  CHECK(std::accumulate(done.wait.counts.begin(), done.wait.counts.end(), 0UL) == 9);
  CHECK(std::accumulate(done.run.counts.begin(), done.run.counts.end(), 0UL) == 5);
  CHECK(numbers.batch_sum.bits == 9);
  CHECK(numbers.batch_counts[0].bits == 2);
  CHECK(numbers.batch_counts[1].bits == 2);
  CHECK(numbers.batch_counts[2].bits == 1);
}

TEST_CASE("among many keys, the deepest and the halted are listed at once") {
  Journal journal;
  NumberGroup group({.name = "many", .lanes = 1, .check_interval = 1h}, journal.handler(), halt_quietly);
  send(group, "bad", {poison});
  CHECK_FALSE(group.flush());
  journal.block(group, "held");
  for (int key = 0; key < 1000; ++key)
    send(group, std::to_string(key), range(1, key % 100 == 99 ? key / 10 : 2));
  Depths depths = listed_depths("many");
  CHECK(depths.size() == 64);
  CHECK(depths["bad"] == 1);
  for (int key = 99; key < 1000; key += 100) CHECK(depths[std::to_string(key)] == key / 10);
  journal.gate.open();
  group.shutdown_now(2min);
  CHECK(listed_depths("many").empty());
  CHECK(observed_group("many").numbers.halted_keys.bits == 0);
  CHECK(observed_group("many").numbers.keys.bits == 0);
}

TEST_CASE("a key that had no place in the list gets one when others have drained") {
  Gate first;
  Gate second;
  NumberGroup group({.name = "later", .lanes = 1, .check_interval = 1ms}, [&](tv::Batch<int> batch) {
    if (batch.messages[0] == blocker) (batch.key == "first" ? first : second).pass();
  });
  group.execute("first", blocker);
  first.await(1);
  for (int key = 0; key < 64; ++key) send(group, std::to_string(key), range(1, 3));
  group.execute("second", blocker);
  send(group, "overlooked", {1, 2});
  CHECK_FALSE(listed_depths("later").contains("overlooked"));
  first.open();
  second.await(1);
  CHECK(eventually([] { return listed_depths("later") == Depths{{"overlooked", 2}}; }));
  second.open();
}

TEST_CASE("groups past the ledger's limit work, and are counted" *
          doctest::skip(threadvitals::test::sanitized)) {
  using tv::ledger::Reader;
  const Reader reader(Reader::fetch_from(tv::detail::ledger_memory()));
  {
    std::vector<std::unique_ptr<NumberGroup>> groups(tv::ledger::max_key_tables + 1);
    for (auto& group : groups) {
      group =
          std::make_unique<NumberGroup>(tv::GroupOptions{.name = "crowd", .lanes = 1}, [](tv::Batch<int>) {});
    }
    groups.back()->execute("a", 1);
    CHECK(groups.back()->flush());
    CHECK(observed("crowd-257").counts.completed == 1);
    CHECK(reader.header().unlisted_key_tables.bits >= 1);
  }
  CHECK(reader.header().unlisted_key_tables.bits == 0);
}
