// Random groups under random abuse. THREADVITALS_SEEDS=FIRST-LAST runs other seeds, or more.
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>
#include <set>
#include <thread>

#include <threadvitals/detail/observation.hpp>

#include "core/group/groups.hpp"

namespace {

/// One seed's group, its producers, and the record that the properties are checked against.
///
/// The record has no lock: only the group's own promises order the lanes' writes, so ThreadSanitizer
/// reports a key or a lane that two threads have at once.
class Trial {
 public:
  explicit Trial(unsigned seed) : random_(seed), seed_(seed) {
    options_ = {.lanes = 1 + below(most_lanes),
                .queue_capacity = std::size_t{1} << below(7),
                .max_batch = 1 + below(12),
                .assignment = below(2) == 0 ? tv::Assignment::balanced : tv::Assignment::sticky,
                .total_capacity = below(2) == 0 ? tv::unbounded : 1 + below(60),
                .check_interval = 1ms};
    keys_ = 1 + below(most_keys);
    for (Id id = 0; id < total; ++id) messages_[id].key = below(2) == 0 ? 0 : below(keys_);
    for (std::size_t lane = 0; lane < most_lanes; ++lane) lane_random_[lane].seed(random_());
  }

  void run() {
    tv::ExecutorGroup<Message> group(
        options_, [this](tv::Batch<Message> batch) { handle(batch); },
        [this](const tv::Failure<Message>& failure) { return answer(failure); });
    std::vector<std::jthread> threads;
    for (Id first = 0; first < total; first += total / producers) {
      threads.emplace_back([&, first] { produce(group, first); });
    }
    const std::uint64_t stop_at = below(2) == 0 ? total * 2 : below(total);
    while (producing_ > 0 && group.stats().submitted < stop_at) meddle(group);
    if (below(2) == 0) {
      group.shutdown();
      REQUIRE(group.await_termination(2min));
    }
    for (const auto& [key, messages] : group.shutdown_now(2min)) {
      for (const Message& message : messages) finish(std::stoul(key), *message);
      returned_ += messages.size();
      if (!messages.empty()) first_returned_.push_back(*messages.front());
    }
    threads.clear();
    REQUIRE(group.await_termination(2min));
    check(group);
  }

 private:
  using Id = std::size_t;
  using Message = std::unique_ptr<Id>;
  static constexpr std::size_t most_lanes = 4;
  static constexpr std::size_t most_keys = 12;
  static constexpr Id producers = 3;
  static constexpr Id total = producers * 200;

  struct Fate {
    std::size_t key = 0;
    std::atomic<std::uint64_t> number{0};
    /// How often it was handled, skipped or handed back.
    std::atomic<int> ends{0};
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }

  void produce(tv::ExecutorGroup<Message>& group, Id first) {
    std::minstd_rand random(seed_ + first + 1);
    for (Id id = first; id < first + total / producers; ++id) {
      const std::string key = std::to_string(messages_[id].key);
      const std::size_t weight = 1 + random() % 5;
      std::optional<std::uint64_t> number;
      if (const auto way = random() % 8; way < 2) {
        number = group.try_execute_for(key, std::make_unique<Id>(id), 50us * way, weight);
      } else {
        message_of<tv::Rejected>([&] { number = group.execute(key, std::make_unique<Id>(id), weight); });
      }
      messages_[id].number.store(number.value_or(0), std::memory_order_relaxed);
    }
    --producing_;
  }

  void finish(std::size_t key, Id id) {
    order_[key].push_back(id);
    messages_[id].ends.fetch_add(1, std::memory_order_relaxed);
  }

  void handle(tv::Batch<Message> batch) {
    if (batch.messages.empty() || batch.messages.size() > options_.max_batch) ++wrong_batches_;
    const auto dice = lane_random_[batch.lane]() % 100;
    if (dice < 10) throw std::runtime_error("injected");
    if (dice < 12) exit_thread();
    if (dice < 20) std::this_thread::yield();
    for (const Message& message : batch.messages) finish(std::stoul(std::string(batch.key)), *message);
  }

  tv::Recovery answer(const tv::Failure<Message>& failure) {
    const auto dice = lane_random_[failure.batch.lane]() % 20;
    if (dice < 8) return tv::Recovery::retry(100us * (dice % 3));
    if (dice < 13 && failure.batch.messages.size() > 1) return tv::Recovery::split();
    if (dice < 17) return tv::Recovery::halt();
    if (dice < 18) exit_thread();
    for (const Message& message : failure.batch.messages)
      finish(std::stoul(std::string(failure.batch.key)), *message);
    skipped_.fetch_add(failure.batch.messages.size(), std::memory_order_relaxed);
    return tv::Recovery::skip();
  }

  [[noreturn]] void exit_thread() {
    exits_.fetch_add(1, std::memory_order_relaxed);
    ::pthread_exit(nullptr);
  }

  /// Whether every message that is known to have a number up to `mark` has ended.
  bool ended_through(std::uint64_t mark, std::optional<std::size_t> key = {}) const {
    return std::all_of(messages_.begin(), messages_.end(), [&](const Fate& fate) {
      const std::uint64_t number = fate.number.load(std::memory_order_relaxed);
      return number == 0 || number > mark || fate.key != key.value_or(fate.key) ||
             fate.ends.load(std::memory_order_relaxed) == 1;
    });
  }

  void meddle(tv::ExecutorGroup<Message>& group) {
    for (const std::string& key : group.halted_keys()) REQUIRE(group.resume(key));
    const tv::PoolStats stats = group.stats();
    REQUIRE(stats.submitted == stats.completed + stats.active + stats.queued);
    REQUIRE(stats.active + stats.queued <= options_.total_capacity);
    const std::uint64_t mark = group.completed_through();
    REQUIRE(mark >= std::exchange(mark_, mark));
    REQUIRE(ended_through(mark));

    const std::size_t key = below(keys_);
    if (below(40) == 0) group.pin(std::to_string(key), below(options_.lanes));
    // With no time limit, so that a lost wake-up is a hang.
    if (below(2) == 0) {
      REQUIRE((group.flush() ? group.completed_through() >= stats.submitted : !group.halted_keys().empty()));
    } else {
      REQUIRE((group.flush(std::to_string(key)) ? ended_through(stats.submitted, key)
                                                : group.resume(std::to_string(key))));
    }
    std::this_thread::yield();
  }

  void check(const tv::ExecutorGroup<Message>& group) {
    std::set<std::uint64_t> numbers;
    for (const Fate& fate : messages_) {
      REQUIRE(fate.ends == (fate.number == 0 ? 0 : 1));
      if (fate.number != 0) REQUIRE(numbers.insert(fate.number).second);
    }
    for (std::size_t key = 0; key < keys_; ++key) {
      std::uint64_t last = 0;
      for (const Id id : order_[key]) {
        REQUIRE(messages_[id].key == key);
        REQUIRE(std::exchange(last, messages_[id].number) < messages_[id].number);
      }
    }
    std::uint64_t mark = numbers.size();
    for (const Id id : first_returned_) mark = std::min<std::uint64_t>(mark, messages_[id].number - 1);
    REQUIRE(group.completed_through() == mark);

    const tv::PoolStats stats = group.stats();
    REQUIRE(wrong_batches_ == 0);
    REQUIRE(stats.submitted == numbers.size());
    REQUIRE(stats.rejected == total - numbers.size());
    REQUIRE(stats.completed == numbers.size() - returned_);
    REQUIRE(stats.dropped == returned_);
    REQUIRE(stats.failed == skipped_);
    REQUIRE(stats.worker_deaths == exits_);
    REQUIRE(stats.active + stats.queued + stats.threads == 0);
  }

  std::mt19937 random_;
  const unsigned seed_;
  tv::GroupOptions options_;
  std::size_t keys_ = 0;
  std::array<Fate, total> messages_;
  std::array<std::vector<Id>, most_keys> order_;
  std::array<std::mt19937, most_lanes> lane_random_;
  std::atomic<Id> producing_{producers};
  std::atomic<std::size_t> skipped_{0};
  std::atomic<std::size_t> exits_{0};
  std::atomic<int> wrong_batches_{0};
  std::size_t returned_ = 0;
  std::vector<Id> first_returned_;
  std::uint64_t mark_ = 0;
};

}  // namespace

TEST_CASE("under throws, thread exits and shutdown, each accepted message ends once and in order") {
  unsigned first = 1;
  unsigned last = 60;
  if (const char* seeds = std::getenv("THREADVITALS_SEEDS"))
    REQUIRE(std::sscanf(seeds, "%u-%u", &first, &last) == 2);
  // Keeps the deaths off standard error.
  const tv::detail::LogReceiver quiet_log([](std::string_view) {});
  for (unsigned seed = first; seed <= last; ++seed) {
    CAPTURE(seed);
    Trial(seed).run();
  }
}
