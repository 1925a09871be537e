// The writer and the reader, with made-up times.
#include <doctest/doctest.h>

#include <deque>
#include <random>
#include <vector>

#include "ledger/account.hpp"
#include "ledger/buckets.hpp"
#include "ledger/reader.hpp"
#include "support/contains.hpp"

namespace {

using namespace threadvitals::ledger;

std::span<const std::byte> own_ledger() { return std::as_bytes(std::span(&Region::instance().layout(), 1)); }

Reader own_reader() { return Reader(Reader::fetch_from(own_ledger())); }

/// Reads this process's ledger with some words replaced.
Reader altered_reader(std::function<void(std::size_t offset, Word& word)> alter) {
  return Reader([alter = std::move(alter)](std::size_t offset, std::span<Word> words) {
    Reader::fetch_from(own_ledger())(offset, words);
    for (std::size_t i = 0; i < words.size(); ++i) alter(offset + i * sizeof(Word), words[i]);
  });
}

}  // namespace

TEST_CASE("a duration's bucket is the first whose bound it does not pass, at any clock rate") {
  std::mt19937_64 random(7);
  for (const std::uint64_t rate : {24'000'000ULL, 1'000'000'000ULL, 2'445'406'000ULL, 5'700'000'000ULL}) {
    const Clock clock{.ticks_per_second = rate};
    const Buckets buckets(clock);
    std::vector<std::uint64_t> durations{0, UINT64_MAX};
    const auto add_around = [&](std::uint64_t ticks) {
      durations.insert(durations.end(), {ticks - 1, ticks, ticks + 1});
    };
    for (const double bound : bucket_bounds) add_around(clock.ticks(bound));
    for (int bit = 0; bit < 64; ++bit) {
      add_around(std::uint64_t{1} << bit);
      add_around(random() >> bit);
    }
    for (const std::uint64_t ticks : durations) {
      CAPTURE(rate);
      CAPTURE(ticks);
      std::size_t passed = 0;
      for (const double bound : bucket_bounds) passed += ticks > clock.ticks(bound) ? 1 : 0;
      CHECK(buckets.of(ticks) == passed);
    }
  }
}

TEST_CASE("durations fall into their buckets, and a slot's next worker counts on") {
  Account account({.name = "timed"});
  const Clock& clock = account.clock();
  for (const double seconds : {0.0, 9e-6, 11e-6, 0.3, 99.0, 101.0}) {
    const WorkerSlot slot = account.reserve_slot();
    account.occupy(slot);
    slot.observe_run(1000, 1000 + clock.ticks(seconds));
    account.vacate(slot);
  }
  const PoolReading pool = own_reader().pools().at(0);
  std::array<std::uint64_t, bucket_count> expected{2, 1};
  expected[14] = expected[21] = expected[22] = 1;
  CHECK(pool.run.counts == expected);
  CHECK(clock.seconds(pool.run.sum_ticks) == doctest::Approx(200.3));
  CHECK(pool.counts.largest == 1);
}

TEST_CASE("a label of any length is read back whole, with nothing of the one before") {
  Account account({.name = "labelled"});
  const WorkerSlot slot = account.reserve_slot();
  account.occupy(slot);
  std::mt19937 random(3);
  for (std::size_t size = max_label_bytes + 1; size-- > 0;) {
    // On the heap and exactly as long, so that AddressSanitizer sees a load past either end.
    std::vector<char> bytes(size);
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string_view label(bytes.data(), size);
    slot.begin(label, 1, false);
    CHECK(own_reader().pools().at(0).workers.at(0).task.value().label == label);
    slot.end(2);
  }
  account.vacate(slot);
}

TEST_CASE("the age of the queue's head is exact for a short history, and close for a long one") {
  for (const std::uint64_t tasks : {20, 2000}) {
    Account account({.name = "aged"});
    const std::uint64_t second = account.clock().ticks_per_second;
    PoolRecord& record = account.record();
    for (std::uint64_t position = 0; position < tasks; ++position) {
      account.mark_queue((position + 1) * second, [&] { return position; }, [] { return std::uint64_t{0}; });
    }
    record.tail.set(tasks << position_shift);
    for (std::uint64_t head = 0; head < tasks; ++head) {
      record.finished.set(head);
      const std::uint64_t age = count(record, {}, (tasks + 1) * second).oldest_queued_ticks / second;
      REQUIRE(age >= tasks - head);
      REQUIRE(age <= tasks - head + (tasks > 32 && head > 0 ? tasks / 10 : 0));
    }
  }
}

TEST_CASE("a ring that overflows keeps its newest events, whole and in order") {
  Reader reader = own_reader();
  reader.new_deaths();
  for (std::uint64_t id = 1; id <= 5000; ++id) {
    Region::instance().post(DeathEvent{.pool_id = id, .exception_message = std::string(id % 300, 'm')});
  }
  const std::vector<DeathEvent> deaths = reader.new_deaths();
  REQUIRE(deaths.size() > 500);
  std::uint64_t id = 5000 - deaths.size();
  for (const DeathEvent& death : deaths) {
    REQUIRE(death.pool_id == ++id);
    REQUIRE(death.exception_message.size() == id % 300);
  }
  CHECK(reader.new_deaths().empty());
}

TEST_CASE("pools past the limit work, are counted as missing, and leave nothing behind") {
  {
    std::deque<Account> accounts;
    for (std::size_t i = 0; i < max_pools + 3; ++i) {
      accounts.emplace_back(Account::Options{.name = "pool " + std::to_string(i)});
    }
    accounts.back().count_rejection(RejectReason::shutdown);
    CHECK(accounts.back().counts().rejected[1] == 1);
    CHECK(own_reader().pools().size() == max_pools);
    CHECK(own_reader().header().unlisted_pools.bits == 3);
  }
  CHECK(own_reader().pools().empty());
  CHECK(own_reader().header().unlisted_pools.bits == 0);
}

TEST_CASE("a writer that never finishes an update does not hold the reader") {
  Account account({.name = "restless"});
  const WorkerSlot slot = account.reserve_slot();
  account.occupy(slot);
  slot.begin("torn", 1, true);
  account.record().queue_marks.version.set(1);
  const auto* serial = reinterpret_cast<const std::byte*>(&slot.record().queued_serial);
  const std::size_t serial_at = serial - own_ledger().data();
  std::uint64_t looks = 0;
  const auto pools = altered_reader([&](std::size_t offset, Word& word) {
                       if (offset == serial_at) word.bits += 2 * ++looks;
                     }).pools();
  REQUIRE(pools.at(0).workers.at(0).task);
  CHECK(pools[0].workers[0].task->label.empty());
  CHECK(looks <= 2 * copy_attempts);
}

TEST_CASE("a text that is being changed is left out, and the task keeps its age") {
  Account account({.name = "relabelled"});
  const WorkerSlot slot = account.reserve_slot();
  account.occupy(slot);
  slot.begin("old", 1, true);
  slot.set_label("new");
  slot.set_context("req=1");
  CHECK(own_reader().pools().at(0).workers.at(0).task.value().label == "new");
  slot.record().text_version.bump();
  const TaskReading task = own_reader().pools().at(0).workers.at(0).task.value();
  CHECK(task.label + task.context == "");
  CHECK(task.ticks > 0);
}

TEST_CASE("a ledger of another version, or none at all, is refused by name") {
  const auto refusal = [](std::size_t at, std::uint64_t value) -> std::string {
    try {
      altered_reader([=](std::size_t offset, Word& word) { word.bits = offset == at ? value : word.bits; });
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return {};
  };
  CHECK_HAS(refusal(offsetof(Header, version), 3), "version 3");
  CHECK_HAS(refusal(offsetof(Header, version), 1), "Rebuild the program");
  CHECK_HAS(refusal(offsetof(Header, magic), 7), "magic");
  CHECK_HAS(refusal(offsetof(Header, ticks_per_second), 0), "clock");
}

TEST_CASE("whatever is written over a ledger, a reading stays within its limits") {
  std::deque<Account> accounts;
  for (const PoolKind kind : {PoolKind::thread_pool, PoolKind::probe, PoolKind::group}) {
    Account& account = accounts.emplace_back(Account::Options{.name = "victim", .kind = kind});
    for (int i = 0; i < 4; ++i) {
      const WorkerSlot slot = account.reserve_slot();
      account.occupy(slot);
      slot.begin("label", 1, true);
    }
    account.post_exhaustion(ExhaustionTrigger::rejected, account.counts(), account.busy_workers());
  }
  std::mt19937_64 random(1);
  for (int round = 0; round < 40; ++round) {
    Reader reader = altered_reader([&](std::size_t offset, Word& word) {
      if (offset >= sizeof(Header) && random() % 50 == 0) word.bits = random() >> random() % 64;
    });
    std::size_t workers = 0;
    for (const PoolReading& pool : reader.pools()) {
      REQUIRE(pool.name.size() <= sizeof(PoolRecord::name));
      workers += pool.workers.size();
    }
    REQUIRE(workers <= max_workers);
    for (const ExhaustionEvent& event : reader.new_exhaustions())
      REQUIRE(event.workers.size() <= max_event_workers);
    for (const DeathEvent& event : reader.new_deaths())
      REQUIRE(event.exception_message.size() <= max_message_bytes);
  }
}
