// The tag behind a future from `submit`. What observers make of it is tested in tests/observer/waits.
#include <unistd.h>

#include <array>

#include "core/pools.hpp"
#include "ledger/tags.hpp"

namespace {

using tv::ledger::TaskTag;

std::string label_before(const TaskTag* tag) {
  const std::size_t size = tag->label_size.get();
  return {reinterpret_cast<const char*>(tag) - tv::ledger::label_offset(size), size};
}

std::uint64_t own_runner_word() { return tv::ledger::runner_word(::getpid(), ::gettid()); }

/// A pool that has been shut down, and keeps the last task that it refused.
struct Refusing {
  Refusing() { pool.shutdown(); }

  tv::PoolOptions options() {
    auto keeping = tv::PoolOptions::fixed("refusing", 1, 1);
    keeping.on_rejected = [this](tv::Task task, const tv::PoolStats&) { refused = std::move(task); };
    return keeping;
  }

  tv::Task refused;
  tv::ThreadPool pool{options()};
};

}  // namespace

TEST_CASE("a task with no future has no tag") {
  CHECK(tv::Task("plain", [] {}).tag() == nullptr);
  CHECK(tv::Task("boxed", [bytes = std::array<char, 500>()] { return bytes[0]; }).tag() == nullptr);
  CHECK(tv::Task().tag() == nullptr);
}

TEST_CASE_FIXTURE(Refusing, "a tag keeps its own copy of the label for as long as the future lives") {
  for (std::size_t length = 0; length <= tv::Task::max_label_size + 10; ++length) {
    auto future = pool.submit(std::string(length, 'l'), [] {});
    const TaskTag* tag = refused.tag();
    const std::string label(refused.label());
    refused.reset();
    REQUIRE(tag->check.get() == tv::ledger::check_word<TaskTag>(reinterpret_cast<std::uintptr_t>(tag)));
    REQUIRE(label_before(tag) == label);
    REQUIRE(is_broken(future));
  }
}

TEST_CASE_FIXTURE(Refusing,
                  "a tag follows its task into a queue, out of it, and onto another pool's worker") {
  auto future =
      pool.submit("moved", [bytes = std::array<char, 500>()] { return own_runner_word() + bytes[0]; });
  const TaskTag* tag = refused.tag();
  CHECK(tag->pool.get() == 0);

  Gate gate;
  tv::ThreadPool first(tv::PoolOptions::fixed("first", 1, 1));
  tv::ThreadPool second(tv::PoolOptions::fixed("second", 1, 1));
  first.execute(gate.task());
  first.execute(std::move(refused));
  const std::uint64_t first_pool = tag->pool.get();
  CHECK(first_pool != 0);
  CHECK(tag->runner.get() == 0);

  std::vector<tv::Task> handed_back = first.shutdown_now();
  gate.open();
  CHECK(tag->pool.get() == 0);

  second.execute(std::move(handed_back.at(0)));
  future.wait();
  CHECK(tag->pool.get() != 0);
  CHECK(tag->pool.get() != first_pool);
  const std::uint64_t runner = tag->runner.get();
  CHECK(runner == future.get());
}

TEST_CASE_FIXTURE(Refusing, "the tag of an evicted task names no pool") {
  auto future = pool.submit([] {});
  const TaskTag* tag = refused.tag();
  Gate gate;
  tv::ThreadPool evicting(with(tv::Rejection::discard_oldest, tv::PoolOptions::fixed("evicting", 1, 1)));
  evicting.execute(gate.task());
  evicting.execute(std::move(refused));
  evicting.execute([] {});
  gate.open();
  CHECK(tag->pool.get() == 0);
  CHECK(is_broken(future));
}

TEST_CASE_FIXTURE(Refusing, "a caller that runs a task is named in its tag, whatever the result's type") {
  struct alignas(256) Large {
    std::array<char, 5000> bytes{};
  };
  const std::shared_future<Large> future = pool.submit("large", [] { return Large{{7}}; }).share();
  const TaskTag* tag = refused.tag();
  refused();
  CHECK(tag->runner.get() == own_runner_word());
  CHECK(future.get().bytes[0] == 7);
  CHECK(reinterpret_cast<std::uintptr_t>(&future.get()) % alignof(Large) == 0);
}
