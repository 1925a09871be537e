#include <threadvitals/transfer_queue.hpp>

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <thread>

#include "core/group/groups.hpp"

namespace {

/// Runs a call on a thread of its own, and returns once that sleeps in it.
template <class Call>
auto blocked_in(Call call) {
  const auto thread_id = std::make_shared<std::atomic<pid_t>>(0);
  auto result = std::async(std::launch::async, [call, thread_id] {
    *thread_id = ::gettid();
    return call();
  });
  REQUIRE(eventually([&] {
    std::string stat;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(*thread_id) + "/stat"), stat);
    return tv::test::has(stat, ") S ");
  }));
  return result;
}

}  // namespace

TEST_CASE("a transfer queue is bounded, and first in, first out across puts and transfers") {
  tv::TransferQueue<int> queue(2);
  CHECK_FALSE(queue.try_take());
  CHECK_FALSE(queue.try_take_for(1ms));
  CHECK(queue.put(1));
  auto second = blocked_in([&] { return queue.transfer(2); });
  CHECK(queue.try_put(3));
  CHECK_FALSE(queue.try_put(9));
  CHECK_FALSE(queue.try_put_for(9, 1ms));
  auto fourth = blocked_in([&] { return queue.try_put_for(4, std::chrono::hours::max()); });
  CHECK(queue.size() == 2);

  CHECK(queue.take() == 1);
  CHECK(fourth.get());
  CHECK(second.wait_for(1ms) == std::future_status::timeout);
  CHECK(queue.try_take() == 2);
  CHECK(second.get());
  CHECK(queue.take() == 3);
  CHECK(queue.take() == 4);
}

TEST_CASE("a transfer that times out gives the item back") {
  tv::TransferQueue<std::unique_ptr<int>> queue(4);
  auto item = std::make_unique<int>(7);
  const auto offered = [&]() -> std::unique_ptr<int>&& { return std::move(item); };
  CHECK_FALSE(queue.try_transfer(offered()));
  CHECK_FALSE(queue.try_transfer_for(offered(), 1ms));
  CHECK_FALSE(queue.try_take());
  REQUIRE(item != nullptr);

  auto taken = blocked_in([&] { return queue.take().value_or(nullptr); });
  CHECK(eventually([&] { return queue.try_transfer(offered()); }));
  CHECK(*taken.get() == 7);
}

TEST_CASE("close refuses those who wait, and keeps what was put") {
  tv::TransferQueue<std::string> queue(1);
  const std::string kept = "kept";
  std::string refused = "still here";
  CHECK(queue.put(kept));
  auto put = blocked_in([&] { return queue.put("no room"); });
  auto transfer = blocked_in([&] { return queue.transfer(std::move(refused)); });
  queue.close();
  CHECK_FALSE(put.get());
  CHECK_FALSE(transfer.get());
  CHECK(refused == "still here");
  CHECK(queue.take() == kept);
  CHECK_FALSE(queue.put("late"));
  CHECK_FALSE(queue.take());

  tv::TransferQueue<int> hand_off(0);
  CHECK_FALSE(hand_off.try_put(1));
  auto taker = blocked_in([&] { return hand_off.take(); });
  hand_off.close();
  CHECK_FALSE(taker.get());
}

TEST_CASE("among many producers and consumers, each item is taken once or stays with its producer") {
  constexpr int producers = 3;
  constexpr int each = 300;
  for (unsigned seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    tv::TransferQueue<std::unique_ptr<int>> queue(seed % 4);
    std::vector<std::atomic<int>> owners(producers * each);
    std::atomic<int> faults{0};
    const auto produce = [&](int producer) {
      std::mt19937 random(seed * producers + producer);
      for (int id = producer * each; id < (producer + 1) * each; ++id) {
        auto item = std::make_unique<int>(id);
        const auto offered = [&]() -> std::unique_ptr<int>&& { return std::move(item); };
        const auto way = random() % 6;
        const bool sent = way < 2   ? (way == 0 ? queue.put(offered()) : queue.transfer(offered()))
                          : way < 4 ? queue.try_put_for(offered(), 20us * (way - 2))
                                    : queue.try_transfer_for(offered(), 20us * (way - 4));
        if (sent == (item != nullptr) || queue.size() > seed % 4) ++faults;
        if (!sent) ++owners[id];
        if (seed % 2 == 0 && id == each / 2) queue.close();
      }
    };
    const auto consume = [&] {
      std::vector<int> last(producers, -1);
      for (int turn = 0;; ++turn) {
        const auto item = turn % 3 == 0 ? queue.take() : queue.try_take_for(20us * (turn % 2));
        if (!item && turn % 3 == 0) return;
        if (!item) continue;
        ++owners[**item];
        if (std::exchange(last[**item / each], **item) >= **item) ++faults;
      }
    };
    {
      const std::jthread consumers[]{std::jthread(consume), std::jthread(consume)};
      {
        const std::jthread senders[]{std::jthread(produce, 0), std::jthread(produce, 1),
                                     std::jthread(produce, 2)};
      }
      queue.close();
    }
    CHECK(faults == 0);
    CHECK(std::count(owners.begin(), owners.end(), 1) == producers * each);
  }
}
