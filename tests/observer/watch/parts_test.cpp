#include <doctest/doctest.h>

#include "observer/base/duration.hpp"
#include "observer/history/pool_histories.hpp"
#include "observer/incident/rate_limit.hpp"
#include "observer/watch/group_namer.hpp"

namespace threadvitals::test {

using namespace std::chrono_literals;

TEST_CASE("durations are Prometheus's, and may have fractions") {
  CHECK(base::parse_duration("0") == 0s);
  CHECK(base::parse_duration("500ms") == 500ms);
  CHECK(base::parse_duration(" 90s\r\n") == 90s);
  CHECK(base::parse_duration("1d1h30m5ms") == 25h + 30min + 5ms);
  CHECK(base::parse_duration("1.1s") == 1100ms);
  CHECK(base::parse_duration("1.5h 10 MIN") == 100min);
  CHECK(base::parse_duration("0.1ms") == 1ms);
  for (const char* text : {"", "10", "1,5s", "-1s", "1m-1s", "s", "1m1h", "1s1s", "1m1min", "1m30", "infs",
                           "nans", "101y", "99999999999999999999s"}) {
    INFO(text);
    CHECK_THROWS_AS(base::parse_duration(text), std::invalid_argument);
  }
}

TEST_CASE("each pool and kind has its own interval") {
  incident::RateLimit limit(10min);
  const base::Clock::time_point start;
  CHECK(limit.admit(model::Kind::exhaustion, "a", start));
  CHECK(limit.admit(model::Kind::exhaustion, "b", start + 1s));
  CHECK(limit.admit(model::Kind::stuck_task, "a", start + 1s));
  CHECK_FALSE(limit.admit(model::Kind::exhaustion, "a", start + 599s));
  CHECK(limit.admit(model::Kind::exhaustion, "a", start + 600s));
  CHECK_FALSE(limit.admit(model::Kind::exhaustion, "b", start + 600s));
}

TEST_CASE("a history is the last minute of a live pool") {
  history::PoolHistories histories;
  std::vector<model::Pool> pools{{.id = 1, .name = "a", .completed = 5000}};
  histories.add(pools, {});
  CHECK(histories.of("a").at(0).samples.at(0).completions == 0);
  for (std::uint64_t second = 1; second <= 100; ++second) {
    pools[0].completed += second;
    pools[0].rejected.exhausted += 2;
    histories.add(pools, {});
  }
  const auto samples = histories.of("a").at(0).samples;
  REQUIRE(samples.size() == 60);
  CHECK(samples.front().completions == 41);
  CHECK(samples.back().completions == 100);
  CHECK(samples.back().rejections == 2);
  histories.add({}, {});
  CHECK(histories.of("").empty());
}

TEST_CASE("a pool's history starts again after an exec, and goes on when it becomes a service's sum") {
  history::PoolHistories histories;
  const auto add = [&](std::uint64_t id, std::uint64_t completed) {
    histories.add(std::vector<model::Pool>{{.id = id, .name = "a", .completed = completed}}, {});
    return histories.of("a").at(0).samples.back().completions;
  };
  add(1, 5000);
  CHECK(add(1, 7) == 7);
  CHECK(add(0, 10) == 3);
  CHECK(add(0, 14) == 4);
  CHECK(histories.of("a").at(0).samples.size() == 3);
  CHECK(histories.all().size() == 2);
}

TEST_CASE("a group comes from a rule, else the pool, else the name") {
  const auto group = watch::group_namer({watch::parse_group_rule("(?=r)rocksdb:(low|high).*=db-$1")});
  CHECK(group("rocksdb:low3", "") == "db-low");
  CHECK(group("rocksdb:high", "pool") == "db-high");
  CHECK(group("a-long-pool-n-7", "a-long-pool-name") == "a-long-pool-name");
  CHECK(group("worker-7", "") == "worker");
  CHECK(group("cut\xe8\xae", "") == "cut\xef\xbf\xbd");
  for (const char* text : {"io", "=io", "io=", "(io=io"}) {
    CHECK_THROWS_AS(watch::parse_group_rule(text), std::invalid_argument);
  }
}

}  // namespace threadvitals::test
