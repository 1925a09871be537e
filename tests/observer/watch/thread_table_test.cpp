#include "observer/watch/thread_table.hpp"

#include <doctest/doctest.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <future>
#include <latch>

#include "observer/source/live/live_process.hpp"
#include "observer/watch/process_owner.hpp"
#include "support/child.hpp"
#include "support/eventually.hpp"

namespace threadvitals::test {
namespace {

using namespace std::chrono_literals;

/// Named threads that sleep until this goes.
class Sleepers {
 public:
  explicit Sleepers(const std::vector<std::string>& names)
      : named_(static_cast<std::ptrdiff_t>(names.size())) {
    for (const std::string& name : names) {
      threads_.emplace_back([this, name, gate = gate_] {
        ::pthread_setname_np(::pthread_self(), name.c_str());
        last_id = ::gettid();
        named_.count_down();
        gate.wait();
      });
    }
    named_.wait();
  }
  ~Sleepers() { opener_.set_value(); }

  std::atomic<int> last_id{0};

 private:
  std::latch named_;
  std::promise<void> opener_;
  std::shared_future<void> gate_ = opener_.get_future();
  std::vector<std::jthread> threads_;
};

model::ThreadGroup group_in(const std::vector<model::ThreadGroup>& groups, const std::string& name) {
  for (const model::ThreadGroup& group : groups) {
    if (group.name == name) return group;
  }
  return {};
}

}  // namespace

TEST_CASE("a group's counters outlive its threads by five minutes") {
  watch::ThreadTable table(live::opener(::getpid()), watch::group_namer({}));
  const base::Clock::time_point start;
  const auto sleepers = [&](base::Clock::duration later) {
    return group_in(table.groups({}, start + later), "sleeper");
  };
  model::ThreadGroup before;
  {
    const Sleepers three({"sleeper-1", "sleeper-2", "sleeper-3"});
    REQUIRE(eventually([&] { return (before = sleepers(0s)).sleeping == 3; }));
  }
  CHECK(before.started == 3);
  CHECK(before.cpu_seconds > 0);
  CHECK(before.context_switches >= 3);

  REQUIRE(eventually([&] { return sleepers(1s).exited == 3; }));
  const model::ThreadGroup after = sleepers(300s);
  CHECK(after.sleeping == 0);
  CHECK(after.cpu_seconds >= before.cpu_seconds);
  CHECK(after.context_switches >= before.context_switches);
  CHECK(sleepers(301s).name.empty());
}

TEST_CASE("a thread that is renamed in its sleep changes its group within a minute") {
  watch::ThreadTable table(live::opener(::getpid()), watch::group_namer({}));
  const Sleepers one({"before"});
  const base::Clock::time_point start;
  REQUIRE(eventually([&] { return group_in(table.groups({}, start), "before").sleeping == 1; }));
  table.groups({}, start);
  std::ofstream("/proc/self/task/" + std::to_string(one.last_id) + "/comm") << "after";
  CHECK(group_in(table.groups({}, start + 1min), "after").sleeping == 1);
}

TEST_CASE("a worker is in its pool's group") {
  watch::ThreadTable table(live::opener(::getpid()), watch::group_namer({}));
  const Sleepers one({"any-name"});
  const std::vector<model::Pool> pools{{.name = "orders", .workers = {{one.last_id, {}}}}};
  CHECK(group_in(table.groups(pools, {}), "orders").started == 1);
}

TEST_CASE("10,000 threads with different names come and go, and the groups stay capped") {
  watch::ThreadTable table(live::opener(::getpid()), watch::group_namer({}));
  const std::size_t at_first = table.groups({}, {}).size();
  for (int batch = 0; batch < 100; ++batch) {
    std::vector<std::string> names;
    names.reserve(100);
    for (int i = 0; i < 100; ++i) names.push_back(std::to_string(batch * 100 + i) + "th");
    const Sleepers sleepers(names);
    REQUIRE(table.groups({}, {}).size() <= watch::ThreadGroups::most_groups + 1);
  }
  CHECK(group_in(table.groups({}, {}), "other").started > 9000);
  auto later = base::Clock::time_point();
  CHECK(eventually([&] { return table.groups({}, later += 5min).size() <= at_first; }));
}

TEST_CASE("with no descriptor to spare, no thread is taken to have exited") {
  watch::ThreadTable table(live::opener(::getpid()), watch::group_namer({}));
  const Sleepers one({"steady"});
  table.groups({}, {});
  rlimit before{};
  ::getrlimit(RLIMIT_NOFILE, &before);
  const rlimit none{0, before.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &none);
  const auto groups = table.groups({}, {});
  ::setrlimit(RLIMIT_NOFILE, &before);
  CHECK(group_in(groups, "steady").started == 1);
  CHECK(group_in(table.groups({}, {}), "steady").exited == 0);
}

TEST_CASE("with no descriptor to spare, a process keeps its owner, and so its history") {
  Child target({"sh", "-c", "echo ready; read -r line"});
  target.read_line();
  const watch::ProcessOwner owner(target.pid());
  REQUIRE(owner.read() == ::geteuid());
  rlimit before{};
  ::getrlimit(RLIMIT_NOFILE, &before);
  const rlimit none{0, before.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &none);
  const std::optional<uid_t> meanwhile = owner.read();
  ::setrlimit(RLIMIT_NOFILE, &before);
  CHECK(meanwhile == ::geteuid());
}

}  // namespace threadvitals::test
