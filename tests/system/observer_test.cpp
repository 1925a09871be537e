#include <csignal>
#include <latch>
#include <list>
#include <set>

#include "observer/incident/reporter.hpp"
#include "observer/render/format.hpp"
#include "observer/watch/incident_subject.hpp"
#include "support/contains.hpp"
#include "system/ailing.hpp"

namespace threadvitals::test {

TEST_CASE_FIXTURE(Watching,
                  "a name is down, then up, takes a suffix, and keeps its counters over a restart") {
  observer.expect("shop");
  CHECK_HAS(observer.metrics(), "threadvitals_up{process=\"shop\"} 0\n");
  CHECK_THROWS_AS(observer.dumps("shop"), std::invalid_argument);

  const Ailing first("condition_crowd");
  const Ailing second("condition_crowd");
  CHECK(observer.attach("shop", first.pid) == "shop");
  CHECK(observer.attach("shop", second.pid) == "shop-2");
  CHECK(observer.dumps("shop").taken.at(0)->snapshot.pid == first.pid);
  CHECK(eventually([&] {
    return has(observer.metrics(),
               "threadvitals_threads{process=\"shop-2\",group=\"writer\",state=\"sleeping\"} 3\n");
  }));

  observer.detach("shop", {.died = false});
  CHECK(observer.processes() == std::vector<std::string>{"shop-2"});
  CHECK(observer.attach("shop", first.pid) == "shop");
  CHECK(status_of("shop").requested_dumps == 1);
  observer.detach("shop-2", {.died = false});
  observer.forget("shop-2");
  CHECK_FALSE(has(observer.metrics(), "shop-2"));
}

TEST_CASE_FIXTURE(Watching, "a deadlock that returns after a restart has its stacks stored, up to a limit") {
  std::list<Ailing> targets;
  for (std::size_t start = 1; start <= 4; ++start) {
    const pid_t pid = targets.emplace_back("self_lock").pid;
    observer.attach("shop", pid);
    REQUIRE(eventually([&] { return observer.incidents().size() == start; }));
    const auto incident = observer.incident(observer.incidents().at(0).id);
    CHECK(incident->dump.snapshot.pid == pid);
    CHECK_FALSE(incident->dump.snapshot.threads.empty());
    observer.detach("shop", {.died = false});
  }

  const Ailing last("mutex_cycle");
  observer.attach("shop", last.pid);
  CHECK(eventually([&] { return lines.count("Its incident waits for the end of the dump interval") == 1; }));
  CHECK_HAS(lines.text(), "shop: Deadlock of 2 threads");
  CHECK(observer.incidents().size() == 4);
}

TEST_CASE_FIXTURE(Watching, "an incident whose process has just gone says so, and is no failure") {
  Ailing target("condition_crowd");
  const watch::ObserverOptions options{.dump_directory = folder.path()};
  const auto record = std::make_shared<incident::ProcessRecord>("shop", options.dump_interval);
  const auto process = std::make_shared<watch::Process>(record, target.pid, options, watch::group_namer({}));
  const auto subject = watch::incident_subject(process);
  ::kill(target.pid, SIGKILL);
  target.child.finish();

  incident::IncidentStore store({.dump_directory = folder.path()}, log);
  {
    incident::Recorder recorder({}, store, log);
    model::PoolEvents events;
    events.deaths.push_back({.time = std::chrono::system_clock::now()});
    incident::Reporter(*record, recorder, log).report(subject, std::move(events));
  }
  CHECK(store.find(store.list().at(0).id)->dump.snapshot.notes ==
        std::vector<std::string>{"There are no stacks: the process ended before they could be taken."});
  CHECK(record->dump_failures == 0);
  CHECK(eventually([&] { return lines.count("A record without stacks is in ") == 1; }));
}

TEST_CASE_FIXTURE(Watching, "a ledger is found when it appears, and again after an exec") {
  const auto pools_are = [&](const std::string& process, const std::string& name) {
    return eventually([&] {
      const auto pools = status_of(process).pools;
      return pools.size() == 1 && pools[0].name == name;
    });
  };
  const Ailing late("late_pool");
  observer.attach("late", late.pid);
  CHECK(status_of("late").pools.empty());
  late.child.write_line("make a pool");
  CHECK(pools_are("late", "orders"));

  const Ailing replaced("calls_exec");
  observer.attach("replaced", replaced.pid);
  CHECK(pools_are("replaced", "before"));
  replaced.child.write_line("exec");
  CHECK(pools_are("replaced", "orders"));
}

TEST_CASE_FIXTURE(Watching, "a process that is killed in the middle of tasks leaves an unclean exit") {
  Ailing target("full_in_a_call");
  observer.attach("shop", target.pid);
  REQUIRE(workers_reach("shop", "Db::query"));
  ::kill(target.pid, SIGKILL);
  target.child.finish();
  observer.detach("shop", {.signal = SIGKILL});

  const model::IncidentEntry entry = incident_of("shop", model::Kind::unclean_exit);
  CHECK_HAS(entry.summary,
            "killed by SIGKILL with 3 tasks running and 0 queued: task \"get cart\" in pool orders");
  CHECK_HAS(render::incident(*observer.incident(entry.id), render::Format::text), "  task \"get cart\" for ");
  CHECK(observer.incidents().size() == 1);
  CHECK(status_of("shop").pid == 0);
}

TEST_CASE("a process that calls exit in the middle of tasks leaves no incident") {
  const ScratchFolder folder;
  base::Log log;
  {
    watch::Observer observer({.dump_directory = folder.path()}, log);
    Ailing target("calls_exit");
    observer.attach("shop", target.pid);
    REQUIRE(eventually([&] { return observer.status().at(0).pools.at(0).active == 3; }));
    target.child.write_line("exit");
    CHECK(target.child.finish().status == 0);
    observer.detach("shop");
  }
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE_FIXTURE(Watching, "requests that arrive together share captures, and scrapes go on meanwhile") {
  const Ailing target("condition_crowd");
  observer.attach("shop", target.pid);
  constexpr int callers = 16;
  std::uint64_t requests = 0;
  const auto some_have_shared = [&] {
    std::latch together(callers);
    std::vector<std::jthread> threads;
    threads.reserve(callers);
    for (int i = 0; i < callers; ++i) {
      threads.emplace_back([&] {
        together.arrive_and_wait();
        CHECK(observer.dumps("shop", true).taken.at(0)->snapshot.threads.size() == 4);
      });
    }
    CHECK_HAS(observer.metrics(), "threadvitals_up{process=\"shop\"} 1\n");
    threads.clear();
    return status_of("shop").requested_dumps < (requests += callers);
  };
  CHECK(eventually(some_have_shared));

  const auto before = observer.dumps("shop").taken.at(0);
  CHECK(observer.dumps("shop").taken.at(0) != before);
}

}  // namespace threadvitals::test
