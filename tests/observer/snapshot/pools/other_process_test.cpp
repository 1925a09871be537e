// Pools read from outside their process.
#include <doctest/doctest.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <set>

#include "ledger/reader.hpp"
#include "observer/base/file.hpp"
#include "observer/snapshot/pools/pool_source.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "support/child.hpp"
#include "support/eventually.hpp"
#include "support/requirement.hpp"
#include "support/scratch_folder.hpp"

namespace {

using namespace threadvitals;
using snapshot::PoolSource;

void check_known_state(PoolSource& source) {
  const std::vector<model::Pool> pools = source.read().pools;
  REQUIRE(pools.size() == 2);
  const model::Pool& orders = pools[0];
  CHECK(orders.name == "orders");
  CHECK(orders.active == 2);
  CHECK(orders.queued == 1);
  CHECK(orders.queue_capacity == 1);
  CHECK(orders.submitted == 4);
  CHECK(orders.failed == 1);
  CHECK(orders.rejected.exhausted == 1);
  CHECK(orders.deaths.exception == 1);
  CHECK(orders.replacements == 1);
  std::set<std::string> labels;
  for (const model::Worker& worker : orders.workers) labels.insert(worker.task.value().label);
  CHECK(labels == std::set<std::string>{"first", "second"});

  CHECK(pools[1].kind == model::PoolKind::probe);
  CHECK(pools[1].completed == 1);
  CHECK(pools[1].queued == 1);
  CHECK(pools[1].max_threads == 4);
}

void check_known_events(PoolSource& source) {
  PoolSource::Events events = source.take_events();
  REQUIRE(events.exhaustions.size() == 1);
  CHECK(events.exhaustions[0].pool.workers.size() == 2);
  // A death is posted just after it is counted.
  REQUIRE(test::eventually(
      [&] { return !events.deaths.empty() || !(events = source.take_events()).deaths.empty(); }));
  CHECK(events.deaths[0].exception_type == "std::runtime_error");
  CHECK(events.deaths[0].exception_message == "bad cart");
  CHECK(events.deaths[0].task.value().label == "parse");
}

}  // namespace

TEST_CASE("pools are read from a stopped process, a daemon, and one whose main thread has exited") {
  for (const std::string mode : {"stopped", "daemon", "leaderless"}) {
    CAPTURE(mode);
    test::Child target({test::built("ledger_target"), mode});
    target.read_line();
    // A join returns before the thread has let go of its memory and descriptors.
    const proc::TaskFolder tasks(target.pid());
    REQUIRE(test::eventually([&] { return mode != "leaderless" || tasks.stat(target.pid())->state == 'Z'; }));
    const auto source = PoolSource::of_process(target.pid());
    REQUIRE(source);
    check_known_events(*source);
    if (mode == "stopped") ::kill(target.pid(), SIGSTOP);
    check_known_state(*source);
  }
}

TEST_CASE("a daemon's pools stay when its main thread exits") {
  test::Child target({test::built("ledger_target"), "daemon_then_leaderless"});
  target.read_line();
  const auto source = PoolSource::of_process(target.pid());
  REQUIRE(source);
  check_known_state(*source);
  target.write_line("exit");
  const proc::TaskFolder tasks(target.pid());
  REQUIRE(test::eventually([&] { return tasks.stat(target.pid())->state == 'Z'; }));
  check_known_state(*source);
}

TEST_CASE("the ledger still grows after a daemon has closed its descriptor") {
  test::Child target({test::built("ledger_target"), "daemon_with_more_pools"});
  target.read_line();
  const PoolSource::Reading reading = PoolSource::of_process(target.pid())->read();
  CHECK(reading.pools.size() == 102);
  CHECK(reading.pools.back().name == "late-100");
  CHECK(reading.overflow == 0);
}

TEST_CASE("a dead process's ledger keeps its last state, and whether it called exit") {
  for (const bool killed : {true, false}) {
    test::Child target({test::built("ledger_target")});
    target.read_line();
    const auto source = PoolSource::of_process(target.pid());
    if (killed) ::kill(target.pid(), SIGKILL);
    target.finish();
    CHECK(source->exited_cleanly() == !killed);
    if (killed) check_known_state(*source);
  }
}

TEST_CASE("a process that links nothing of ours has no ledger") {
  test::Child target({"cat"});
  target.write_line("up");
  target.read_line();
  CHECK_FALSE(PoolSource::of_process(target.pid()));
}

TEST_CASE("a vanished worker is noticed from outside, across a PID namespace too") {
  std::vector<std::string> command;
  SUBCASE("same namespace") {}
  SUBCASE("another") {
    command = {"unshare", "--map-root-user", "--pid", "--kill-child"};
    if (!test::available(test::run({"unshare", "--map-root-user", "--pid", "--fork", "true"}).status == 0,
                         "no PID namespace can be made here")) {
      return;
    }
  }
  const bool wrapped = !command.empty();
  command.insert(command.end(), {test::built("ledger_target"), "vanish"});
  test::Child target(command);
  target.read_line();
  const std::string children = "task/" + std::to_string(target.pid()) + "/children";
  const auto source = PoolSource::of_process(
      wrapped ? std::stoi(base::read_file(base::path_of(target.pid(), children)).value()) : target.pid());
  REQUIRE(source);
  REQUIRE(
      test::eventually([&] { return source->sample(base::Clock::now()).pools.at(1).deaths.vanished == 1; }));
  CHECK(source->read().pools[1].active == 0);
  CHECK(source->take_events().deaths.at(0).task.value().label == "doomed");
}

TEST_CASE("ages are right for a target in a time namespace, on a machine whose clock is not the TSC") {
  const test::ScratchFolder folder;
  const std::string clock_source = folder.path() / "clocksource";
  std::ofstream(clock_source) << "kvm-clock\n";
  const auto in_namespace = [&](const std::string& offset, const std::string& program) {
    return std::vector<std::string>{
        "unshare",
        "--map-root-user",
        "--mount",
        "--time",
        "--monotonic=" + offset,
        "--kill-child",
        "sh",
        "-c",
        R"(mount --bind "$0" /sys/devices/system/clocksource/clocksource0/current_clocksource && exec "$1")",
        clock_source,
        program};
  };
  if (!test::available(test::run(in_namespace("-10", "true")).status == 0,
                       "no time namespace can be made here"))
    return;

  for (const std::string offset : {"-10", "100000"}) {
    CAPTURE(offset);
    using Clock = std::chrono::steady_clock;
    const Clock::time_point started = Clock::now();
    test::Child target(in_namespace(offset, test::built("ledger_target")));
    target.read_line();
    const Clock::time_point running = Clock::now();
    const std::string children = "task/" + std::to_string(target.pid()) + "/children";
    const auto source =
        PoolSource::of_process(std::stoi(base::read_file(base::path_of(target.pid(), children)).value()));
    REQUIRE(source);
    const std::chrono::duration<double> least = Clock::now() - running;
    const model::Pool orders = source->read().pools.at(0);
    const std::chrono::duration<double> most = Clock::now() - started;
    for (const double age : {orders.oldest_running_seconds, orders.oldest_queued_seconds}) {
      CHECK(age >= least.count());
      CHECK(age <= most.count());
    }
  }
}

TEST_CASE("a ledger that release 0.2 wrote stays readable") {
  // Made by `ledger_target save | gzip -9`. Never make it again: add a fixture for each new version.
  const std::string bytes =
      test::run({"gzip", "-dc", THREADVITALS_SOURCE_DIR "/tests/ledger/fixtures/ledger-v2.gz"}).out;
  check_known_state(*PoolSource::of_memory(std::as_bytes(std::span(bytes))));
  ledger::Reader reader(ledger::Reader::fetch_from(std::as_bytes(std::span(bytes))));
  CHECK(reader.new_exhaustions().at(0).counts.queued == 1);
  CHECK(reader.new_deaths().at(0).exception_message == "bad cart");
}
