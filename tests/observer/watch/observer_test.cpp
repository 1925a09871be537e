#include "observer/watch/observer.hpp"

#include <doctest/doctest.h>

#include <atomic>

#include "observer/fake_source.hpp"
#include "observer/render/json.hpp"
#include "observer/watch/process.hpp"
#include "support/contains.hpp"
#include "support/eventually.hpp"
#include "support/log_lines.hpp"

namespace threadvitals::test {
namespace {

/// An observer of a made-up process.
struct ObservedFake {
  ObservedFake() {
    for (const pid_t id : {1, 2}) fake.start(id, "worker-" + std::to_string(id));
  }

  std::string unchecked() { return observer.status().at(0).unchecked; }

  FakeProcess fake;
  std::atomic<bool> fails = false;
  LogLines lines;
  base::Log log{{.sink = lines}};
  watch::Observer observer{{.max_dumps = 0,
                            .source =
                                [this, open = fake.opener()] {
                                  if (fails) throw std::runtime_error("no memory");
                                  return open();
                                }},
                           log};
};

}  // namespace

TEST_CASE_FIXTURE(ObservedFake, "a process that is already deadlocked is never said to have no deadlock") {
  fake.hold(0, 1);
  fake.hold(1, 2);
  fake.wait_for(1, 1);
  fake.wait_for(2, 0);
  observer.attach("shop", FakeProcess::pid);
  CHECK(eventually([&] {
    const model::ProcessStatus status = observer.status().at(0);
    REQUIRE(status.findings.empty() != status.unchecked.empty());
    return !status.findings.empty();
  }));
}

TEST_CASE_FIXTURE(ObservedFake, "a process is not checked after a look that threw, until one succeeds") {
  fails = true;
  observer.attach("shop", FakeProcess::pid);
  CHECK(eventually([&] { return has(unchecked(), "no memory"); }));
  CHECK_HAS(render::findings_json(observer.status()), "no memory");
  fails = false;
  CHECK(eventually([&] { return has(observer.metrics(), R"(deadlocked_threads{process="shop"} 0)"); }));
}

TEST_CASE("a stale result is not checked, and keeps only what was proven") {
  watch::Process process(std::make_shared<incident::ProcessRecord>("shop", base::Clock::duration()),
                         FakeProcess::pid, {}, watch::group_namer({}));
  CHECK(process.status(false).unchecked == watch::Process::not_looked_at);
  const base::Clock::time_point before = base::Clock::now();
  process.publish(
      {.findings = {{.kind = model::Kind::deadlock, .proven = true}, {.kind = model::Kind::stall}},
       .unchecked = ""});
  CHECK(process.status(false, before).unchecked.empty());
  CHECK(process.status(false, before).findings.size() == 2);

  const model::ProcessStatus stale = process.status(false, base::Clock::now() + std::chrono::minutes(1));
  CHECK_HAS(stale.unchecked, "no look at it has ended for");
  REQUIRE(stale.findings.size() == 1);
  CHECK(stale.findings[0].kind == model::Kind::deadlock);
}

}  // namespace threadvitals::test
