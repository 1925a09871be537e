#include <algorithm>
#include <deque>
#include <fstream>
#include <optional>
#include <sstream>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "served.hpp"
#include "support/sanitized.hpp"

namespace threadvitals::test {
namespace {

bool all_threads_fall_asleep(const Service& service) {
  return eventually([&] {
    const proc::TaskFolder tasks(service.pid());
    return std::ranges::all_of(base::list_numbers(base::path_of(service.pid(), "task")).value(),
                               [&](int thread) { return tasks.stat(thread).value().state == 'S'; });
  });
}

}  // namespace

TEST_CASE("a program that links only core gets exact pool metrics and its incident") {
  Service service;
  const Served served("serve", {service.id()});
  CHECK(served.metric("up", {process_label("agent_service")}) == 1);
  service.order("exhaust");
  const std::string incident = served.get(served.incident("exhaustion")).body;
  CHECK_HAS(incident, "price cart");
  CHECK_HAS(incident, "charge card");
  CHECK(served.metric("pool_active_threads", {"pool=\"orders\""}) == 2);
  CHECK(served.metric("pool_queued_tasks") == 1);
  CHECK(served.metric("pool_tasks_rejected_total", {"exhausted"}) == 3);
}

TEST_CASE("a program whose ledger has version 1 is told to rebuild, and its threads are still watched") {
  const Service service({built("ledger_target"), "version_1"});
  const Served served("serve", {service.id()});
  CHECK(served.logs("Rebuild the program"));
  const std::string dump = served.get("/threaddump?all=true").body;
  CHECK_HAS(dump, "Rebuild the program");
  CHECK_HAS(dump, "orders-2");
  CHECK_FALSE(has(served.get("/metrics").body, "pool=\"orders\""));
}

TEST_CASE("when 1,000 pools are exhausted as a deadlock forms, the deadlock is first, and is kept" *
          doctest::skip(sanitized)) {
  Service service;
  service.order("fill 1,000 pools");
  Served served("serve", {service.id(), "--dump.max=3"});
  service.order("deadlock two threads");
  REQUIRE(all_threads_fall_asleep(service));
  service.order("reject in each");
  REQUIRE(served.logs("Thread Name: 999-full"));
  REQUIRE(served.logs("-exhaustion.txt"));
  ::kill(served.agent.pid(), SIGTERM);
  const std::string log = served.agent.finish().err;
  const std::string first = log.substr(log.find("Incident in "));
  CHECK_HAS(first.substr(0, first.find('\n')), "Deadlock of 2 threads");
  CHECK_FALSE(has(log, "Cannot record"));
  std::string files;
  for (const auto& file : std::filesystem::directory_iterator(served.folder.path() / "agent_service"))
    files += file.path().filename().string() + '\n';
  CHECK_HAS(files, "-deadlock.json");
  CHECK(std::ranges::count(files, '\n') == 6);
}

TEST_CASE("a process has the name that ps shows, unless it has only renamed its main thread") {
  const ScratchFolder folder;
  const auto name_of = [](const Service& service) {
    const std::string dump = run({built("threadvitals"), "dump", service.id()}).out;
    return dump.substr(0, dump.find(" (pid "));
  };
  for (const std::string name : {"cache-server", "a-link-with-a-long-name"}) {
    std::filesystem::create_symlink(built("agent_service"), folder.path() / name);
    CHECK(name_of(Service({folder.path() / name})) == name);
  }
  const std::string with_title = R"(exec -a "$0 127.0.0.1:6379" "$0")";
  CHECK(name_of(Service({"bash", "-c", with_title, folder.path() / "cache-server"})) == "cache-server");
  Service renamed;
  renamed.order("rename");
  CHECK(name_of(renamed) == "agent_service");
}

TEST_CASE("a stopped target is still served") {
  Service service;
  service.order("fill");
  // A worker says that it runs just before it enters `hold_a_worker`.
  REQUIRE(all_threads_fall_asleep(service));
  ::kill(service.pid(), SIGSTOP);
  const Served served("serve", {service.id()});
  CHECK(served.comes_to(2, "threads", {"group=\"orders\"", "stopped"}));
  CHECK(served.metric("pool_active_threads") == 2);
  const std::string dump = served.get("/threaddump").body;
  CHECK_HAS(dump, "hold_a_worker");
  CHECK_HAS(dump, "does nothing until it is continued: kill -CONT " + service.id());
  CHECK(served.metric("threads", {"group=\"orders\"", "stopped"}) == 2);
  ::kill(service.pid(), SIGCONT);
  CHECK(service.order("nothing") == "done");
}

TEST_CASE("a lock that was held across a fork is traced to the parent") {
  Service service;
  service.order("lock");
  const Served served("serve", {service.order("fork")});
  CHECK_HAS(served.get(served.incident("abandoned_lock")).body,
            "It lives on in the parent, pid " + service.id());
}

TEST_CASE("a crash leaves what each worker was doing and the signal, and an exit leaves nothing") {
  Service service;
  service.order("fill");
  const Served served("serve", {service.id()});
  REQUIRE(served.comes_to(2, "pool_active_threads"));
  SUBCASE("crash") {
    service.write_line("crash");
    const std::string incident = served.get(served.incident("unclean_exit")).body;
    CHECK_HAS(incident, "SIGSEGV");
    CHECK_HAS(incident, "charge card");
    CHECK(served.comes_to(0, "up"));
  }
  SUBCASE("exit") {
    CHECK(service.finish().status == 0);
    REQUIRE(served.comes_to(0, "up"));
    CHECK(served.metric("incidents_total", {"unclean_exit"}) == 0);
  }
  CHECK(served.get("/threaddump").status == 503);
}

TEST_CASE("by name it waits for a target, and follows it through a restart and an exec") {
  const UniqueProgram program;
  const Served served("serve", {"--name", program.name});
  CHECK(served.metric("up", {process_label(program.name)}) == 0);
  CHECK(served.logs("no process is named " + program.name));

  std::optional<Service> service(Words{program.path});
  service->order("fill");
  REQUIRE(served.comes_to(2, "pool_active_threads", {process_label(program.name)}));
  service.reset();
  served.incident("unclean_exit");

  service.emplace(Words{"sh", "-c", R"(echo; read -r go; exec "$0")", program.path});
  service->order("go");
  service->order("fill");
  REQUIRE(served.comes_to(2, "pool_active_threads", {process_label(program.name)}));
  CHECK(served.metric("pool_tasks_rejected_total", {"exhausted"}) == 0);
  service->order("exec");
  service->order("exhaust");
  CHECK(served.comes_to(3, "pool_tasks_rejected_total", {process_label(program.name), "exhausted"}));
  CHECK(served.metric("up", {program.name + "-2"}) == -1);
}

TEST_CASE("a pre-fork server's master keeps the plain name, and workers are followed as they come") {
  const UniqueProgram program;
  Service master({program.path});
  const std::string first_worker = master.order("fork");
  const Served served("serve", {"--name", program.name});
  const auto dump_of = [&](const std::string& suffix) {
    return served.get("/threaddump?process=" + program.name + suffix);
  };
  CHECK_HAS(dump_of("").body, master.id());
  CHECK_HAS(dump_of("-2").body, first_worker);
  CHECK(served.get("/threaddump?format=json").status == 400);
  CHECK_HAS(served.get("/threaddump?all=true").body, program.name + "-2");

  ::kill(std::stoi(first_worker), SIGKILL);
  REQUIRE(served.comes_to(0, "up", {program.name + "-2"}));
  const std::string successor = master.order("fork");
  REQUIRE(served.comes_to(1, "up", {program.name + "-2"}));
  CHECK_HAS(dump_of("-2").body, successor);
}

TEST_CASE("a PID file is waited for, and read as people save it") {
  const ScratchFolder folder;
  const std::string file = folder.path() / "app.pid";
  const Served served("serve", {"--pid-file", file});
  CHECK(served.metric("up", {process_label("app")}) == 0);
  CHECK(served.logs("cannot read the PID file " + file));
  std::ofstream(file) << "starting";
  CHECK(served.logs("does not begin with a process id"));

  for (const auto& [before, after] :
       {std::pair("", ""), std::pair("\xEF\xBB\xBF", "\r\n"), std::pair("\n   ", "\n/var/lib/data\n17\n")}) {
    {
      const Service service;
      std::ofstream(file) << before << service.id() << after;
      CHECK(served.comes_to(1, "up", {process_label("agent_service")}));
    }
    CHECK(served.comes_to(0, "up", {process_label("agent_service")}));
  }
  CHECK(served.metric("up", {process_label("app")}) == -1);
}

TEST_CASE("a PID file older than the process that has its id is stale") {
  const ScratchFolder folder;
  const auto file = folder.path() / "app.pid";
  const Service stranger;
  std::ofstream(file) << stranger.id();
  std::filesystem::last_write_time(file, std::filesystem::last_write_time(file) - std::chrono::hours(1));
  const Served served("serve", {"--pid-file", file});
  CHECK(served.logs("started after it was written"));
  CHECK(served.metric("up") == 0);
}

TEST_CASE("a ledger from a later release gets its own message, and the threads are still served") {
  Service service;
  service.order("fill");
  service.order("pose as a later release");
  const Served served("serve", {service.id()});
  CHECK(served.logs("Upgrade the agent"));
  CHECK_HAS(served.get("/threaddump").body, "Upgrade the agent");
  CHECK(served.metric("pool_threads") == -1);
  CHECK(served.comes_to(2, "threads", {"group=\"orders\"", "sleeping"}));
}

TEST_CASE("10,000 pools and threads come and go, and neither series nor memory grow" *
          doctest::skip(sanitized)) {
  Service service;
  service.order("churn");
  const Served served("serve", {service.id()});
  const auto lines_after = [&](int rounds) {
    std::string metrics;
    for (int round = 0; round < rounds; ++round) {
      service.order("churn");
      metrics = served.get("/metrics").body;
    }
    // The kinds of wait that a thread was caught in come and go.
    std::istringstream lines(metrics);
    long count = 0;
    for (std::string line; std::getline(lines, line);) count += has(line, "threads_waiting") ? 0 : 1;
    return count;
  };
  const auto kilobytes = [&] {
    const std::string status = base::read_file(base::path_of(served.agent.pid(), "status")).value();
    return std::stol(status.substr(status.find("RssAnon:") + sizeof "RssAnon:"));
  };
  // Until then, some series are absent.
  REQUIRE(served.comes_to(0, "deadlocked_threads"));
  const auto early_lines = lines_after(20);
  const long early_kilobytes = kilobytes();
  CHECK(served.metric("pool_threads", {"pool=\"2100-passing\""}) == 1);
  CHECK(lines_after(79) <= early_lines);
  CHECK(kilobytes() < early_kilobytes + 8192);
  service.order("settle");
  CHECK(served.metric("pool_threads") == -1);
}

TEST_CASE("under a low descriptor limit it watches fewer processes, says so, and serves those in full") {
  std::deque<Service> services(20);
  Words ids;
  for (Service& service : services) {
    service.order("fill");
    ids.push_back(service.id());
  }
  const auto under = [](const std::string& limits) {
    return Words{"prlimit", "--nofile=" + limits, built("threadvitals")};
  };
  const Served served("serve", ids, under("64:64"));
  CHECK(served.logs("more than 8 processes match"));
  for (const std::string name : {"agent_service", "agent_service-8"}) {
    CHECK(served.metric("pool_active_threads", {process_label(name)}) == 2);
    CHECK_HAS(served.get("/threaddump?process=" + name).body, "hold_a_worker");
  }
  CHECK(served.metric("up", {process_label("agent_service-9")}) == -1);
  CHECK(base::list_numbers(base::path_of(served.agent.pid(), "fd")).value().size() < 48);

  // Only the hard limit binds it.
  CHECK(Served("serve", ids, under("64:512")).metric("up", {process_label("agent_service-20")}) == 1);
}

TEST_CASE("threads are grouped by a rule") {
  Service service;
  service.order("fill");
  const Served served("serve", {service.id(), "--group", "ord.*=work"});
  CHECK(served.comes_to(2, "threads", {"group=\"work\"", "sleeping"}));
}

}  // namespace threadvitals::test
