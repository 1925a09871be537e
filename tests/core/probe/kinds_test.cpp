// Histograms by kind of task.
#include <map>
#include <numeric>
#include <thread>

#include "core/observed.hpp"
#include "core/pools.hpp"

namespace {

/// For each kind, how many waits and runs were timed.
using KindCounts = std::map<std::string, std::pair<int, int>>;

KindCounts kinds_in(const std::string& pool) {
  const auto total = [](const auto& times) {
    return static_cast<int>(std::reduce(times.counts.begin(), times.counts.end()));
  };
  KindCounts counts;
  for (const auto& kind : observed(pool).kinds)
    CHECK(counts.try_emplace(kind.name, total(kind.wait), total(kind.run)).second);
  return counts;
}

}  // namespace

TEST_CASE("a probe's tasks are timed by kind as they are in all") {
  tv::PoolProbe probe({.name = "kinds"});
  probe.wrap("price cart 1", "price", [] {})();
  probe.wrap("price cart 2", "price", [] {})();
  { const auto running = probe.task("GetCart", "read"); }
  CHECK(kinds_in("kinds") == KindCounts{{"price", {2, 2}}, {"read", {0, 1}}});
  const auto pool = observed("kinds");
  CHECK(pool.kinds.at(0).wait.sum_ticks == pool.wait.sum_ticks);
  CHECK(pool.kinds.at(0).run.sum_ticks + pool.kinds.at(1).run.sum_ticks == pool.run.sum_ticks);

  probe.wrap("no kind", [] {})();
  CHECK(kinds_in("kinds").size() == 2);
}

TEST_CASE("past 32 kinds the rest count as other, and none is lost when threads race") {
  bool names_other = false;
  SUBCASE("no task has that name") {}
  SUBCASE("the first task has that name") { names_other = true; }
  tv::PoolProbe probe({.name = "many kinds"});
  if (names_other) static_cast<void>(probe.task("", "other"));
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 100; ++i) static_cast<void>(probe.task("", "kind " + std::to_string(i)));
      });
    }
  }
  const KindCounts counts = kinds_in("many kinds");
  CHECK(counts.size() == 33);
  CHECK(counts.at("kind 31").second == 4);
  CHECK(counts.at("other").second == 4 * 68 + (names_other ? 1 : 0));
}
