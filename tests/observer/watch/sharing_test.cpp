#include <doctest/doctest.h>

#include "observer/history/store.hpp"
#include "observer/symbols/shared_tables.hpp"

namespace threadvitals::test {
namespace {

/// The history of a service, whose processes each have one thread, with the process's id.
struct SharedHistory {
  void add(int pid, std::uint32_t owner = 1000) {
    const model::Thread thread{.id = pid, .name = "main"};
    history::Entry entry = store.states()->entry_of({}, thread);
    store.add({std::move(entry)}, {.owner = owner, .pid = pid}, now.steady);
  }

  void pass_a_second() {
    now.steady += std::chrono::seconds(1);
    now.wall += std::chrono::seconds(1);
  }

  double seconds_of(int pid) const {
    for (const model::ThreadHistory& thread : store.read({}, now).threads) {
      if (thread.id == pid)
        return std::chrono::duration<double>(thread.spans.back().end - thread.spans.front().start).count();
    }
    return 0;
  }

  history::Now now;
  history::Store store{{.pid = 1}, std::chrono::seconds(100)};
};

}  // namespace

TEST_CASE_FIXTURE(SharedHistory, "a quiet history takes no more memory, and still moves on") {
  add(1);
  std::size_t early_bytes = 0;
  for (int second = 1; second <= 300; ++second) {
    pass_a_second();
    store.repeat(1, now.steady);
    store.trim(history::memory_share(1), now.steady);
    if (second == 2) early_bytes = store.bytes();
  }
  CHECK(store.bytes() <= early_bytes);
  CHECK(seconds_of(1) == doctest::Approx(100));
  CHECK(store.read({}, now).interval_seconds == doctest::Approx(1));
}

TEST_CASE_FIXTURE(SharedHistory,
                  "a service's processes write one sample a second, and a child's part stays") {
  store.join(2);
  for (int second = 0; second < 10; ++second, pass_a_second()) {
    add(1);
    if (second == 4) store.leave(2, now.steady);
    add(2);
  }
  CHECK(seconds_of(1) == doctest::Approx(10));
  CHECK(seconds_of(2) == doctest::Approx(4));
  CHECK(store.read({}, now).interval_seconds == doctest::Approx(1));
  CHECK(store.owner() == 1000U);

  // A child of another user costs the history its owner, not its past.
  store.join(3);
  add(3, 0);
  add(1);
  CHECK_FALSE(store.owner());
  CHECK(seconds_of(2) == doctest::Approx(4));
}

TEST_CASE("an unwind table is shared only with an equal one of the same build") {
  const auto table = [](std::int32_t function) {
    return std::make_shared<const std::vector<symbols::SharedTables::FrameEntry>>(
        1, symbols::SharedTables::FrameEntry{function, 0});
  };
  symbols::SharedTables shared;
  const auto first = shared.share("9f2c", table(1));
  CHECK(shared.share("9f2c", table(1)) == first);
  CHECK(shared.share("9f2c", table(2))->front().function == 2);
}

}  // namespace threadvitals::test
