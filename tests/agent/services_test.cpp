#include <deque>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

#include "served.hpp"
#include "support/log_lines.hpp"
#include "support/sanitized.hpp"
#include "targets/follower.hpp"

namespace threadvitals::test {
namespace {

/// The agent's follower, on a clock that moves only when it is told to.
struct Following {
  explicit Following(const agent::Selection& selection, const std::filesystem::path& directory = {})
      : follower(selection, observer, log, directory) {
    pass({});
  }

  /// Each listed name, with its target's pid.
  std::map<std::string, int> pass(std::chrono::seconds time = std::chrono::seconds(1)) {
    follower.update(now += time);
    std::map<std::string, int> listed;
    for (const model::ProcessStatus& status : observer.status()) listed[status.process] = status.pid;
    return listed;
  }

  LogLines lines;
  base::Log log{{.sink = lines}};
  watch::Observer observer{{.max_dumps = 0}, log};
  agent::Follower follower;
  base::Clock::time_point now = base::Clock::now();
};

using Listed = std::map<std::string, int>;

}  // namespace

// ThreadSanitizer ends a forked child of a threaded program when it starts a thread.
TEST_CASE("a target and its descendants have one name, one set of series, one history and one dump" *
          doctest::skip(sanitized)) {
  const UniqueProgram program;
  Service master({program.path});
  master.order("fill");
  Words selection;
  SUBCASE("by id") { selection = {master.id(), "--children"}; }
  SUBCASE("by a name that the workers have too") { selection = {"--name", program.name, "--children"}; }
  const Served served("serve", selection);
  const std::string worker = master.order("fork a worker with a pool");
  REQUIRE(served.comes_to(4, "pool_active_threads", {process_label(program.name)}));
  CHECK(served.comes_to(4, "threads", {"group=\"orders\"", "sleeping"}));
  CHECK(served.metric("pool_tasks_rejected_total", {"exhausted"}) == 3);
  CHECK_FALSE(has(served.get("/metrics").body, program.name + "-2"));

  std::istringstream documents(served.get("/threaddump?format=json").body);
  Words pids;
  for (std::string line; std::getline(documents, line);) {
    const auto dump = nlohmann::json::parse(line);
    CHECK(dump.at("process") == program.name);
    pids.push_back(dump.at("pid").dump());
  }
  CHECK(pids == Words{master.id(), worker});
  CHECK(eventually([&] {
    const std::string history = served.get("/history?format=json").body;
    return has(history, "\"id\":" + master.id() + ',') && has(history, "\"id\":" + worker + ',');
  }));
  served.incident("exhaustion");
  CHECK(eventually([&] { return std::filesystem::exists(served.folder.path() / program.name); }));

  const double switches = served.metric("thread_context_switches_total", {"group=\"orders\""});
  ::kill(std::stoi(worker), SIGKILL);
  REQUIRE(served.comes_to(2, "pool_active_threads"));
  CHECK(served.metric("up") == 1);
  CHECK(served.metric("pool_tasks_submitted_total") == 6);
  CHECK(served.metric("pool_tasks_rejected_total", {"exhausted"}) == 3);
  CHECK(served.metric("thread_context_switches_total", {"group=\"orders\""}) >= switches);
  CHECK(served.metric("threads_exited_total", {"group=\"orders\""}) == 2);
}

TEST_CASE("a child that runs for a while each minute is no event, and leaves no series for long") {
  Child script({"bash", "-c", "echo; while read -r go; do head -n 1; echo ended; done"});
  script.read_line();
  Following following({.pids = {script.pid()}, .children = true});
  const auto status = [&] {
    CHECK(following.pass() == Listed{{"bash", script.pid()}});
    return following.observer.scrape().at(0);
  };
  REQUIRE(eventually([&] { return status().unchecked.empty(); }));
  for (int minute = 0; minute < 2; ++minute) {
    script.write_line("go");
    REQUIRE(eventually([&] { return status().descendants.size() == 1; }));
    script.write_line("end");
    script.read_line();
    REQUIRE(script.read_line() == "ended");
    const model::ProcessStatus after = status();
    CHECK(after.descendants.empty());
    CHECK(after.unchecked == "");
    CHECK_FALSE(after.exit);
    following.pass(std::chrono::minutes(1));
  }
  CHECK(following.lines.text() == "");
}

TEST_CASE("of two PID files that are named unlike their programs, only the absent one is down") {
  const ScratchFolder folder;
  const std::string front = folder.path() / "front.pid";
  const std::string back = folder.path() / "back.pid";
  std::optional<Service> first(std::in_place);
  std::ofstream(front) << first->id();
  Following following({.pid_files = {front, back}});
  CHECK(following.pass() == Listed{{"agent_service", first->pid()}, {"back", 0}});

  std::optional<Service> second(std::in_place);
  std::ofstream(back) << second->id();
  CHECK(following.pass() == Listed{{"agent_service", first->pid()}, {"agent_service-2", second->pid()}});

  // Each file keeps its name, also when its new process comes before the old one has gone.
  first.reset();
  const Service successor;
  std::ofstream(back) << successor.id();
  following.pass();
  CHECK(following.pass(std::chrono::hours(1)) ==
        Listed{{"agent_service", 0}, {"agent_service-2", successor.pid()}});
}

TEST_CASE("two instances that restart in the other order keep their names") {
  const UniqueProgram program;
  Following following({.names = {program.name}});
  Words red{program.path, "--port", "1"};
  Words blue{program.path, "--port", "2"};
  SUBCASE("told apart by their arguments") {}
  SUBCASE("told apart by their environment") {
    red = {"env", "PORT=1", program.path};
    blue = {"env", "PORT=2", program.path};
  }
  {
    const Service first(red);
    following.pass();
    const Service second(blue);
    CHECK(following.pass() == Listed{{program.name, first.pid()}, {program.name + "-2", second.pid()}});
  }
  const Service second(blue);
  CHECK(following.pass() == Listed{{program.name, 0}, {program.name + "-2", second.pid()}});
  const Service first(red);
  CHECK(following.pass() == Listed{{program.name, first.pid()}, {program.name + "-2", second.pid()}});
}

TEST_CASE("a new agent gives the instances their names again, and does not wait for a retired one") {
  const UniqueProgram program;
  const agent::Selection selection{.names = {program.name}};
  const Words red{program.path, "--port", "1"};
  const Words blue{program.path, "--port", "2"};
  {
    const Service first(red);
    const Service second(blue);
    CHECK(Following(selection, program.folder.path()).pass().at(program.name) == first.pid());
  }
  const Service second(blue);
  {
    const Service first(red);
    CHECK(Following(selection, program.folder.path()).pass().at(program.name) == first.pid());
  }
  CHECK(Following(selection, program.folder.path()).pass(std::chrono::minutes(5)) ==
        Listed{{program.name + "-2", second.pid()}});
}

TEST_CASE("a service's history goes on over a restart") {
  const UniqueProgram program;
  Following following({.names = {program.name}});
  const auto last_span_of = [&](pid_t pid) {
    following.pass();
    std::optional<model::Span> last;
    for (const auto& named : following.observer.histories()) {
      for (const model::ThreadHistory& thread : named.store->read({}).threads) {
        if (thread.id == pid && !thread.spans.empty()) last = thread.spans.back();
      }
    }
    return last;
  };
  std::optional<Service> first(Words{program.path});
  const pid_t ended = first->pid();
  REQUIRE(eventually([&] { return last_span_of(ended).has_value(); }));
  first.reset();
  const Service second({program.path});
  REQUIRE(eventually([&] { return last_span_of(second.pid()).has_value(); }));
  REQUIRE(last_span_of(ended));
  const model::Time end = last_span_of(ended).value().end;
  CHECK(end < last_span_of(second.pid()).value().end);
}

TEST_CASE("a second instance that has ended stays down, but a worker and a brief command do not") {
  const UniqueProgram program;
  Service first({program.path});
  std::optional<Service> second(Words{program.path});
  agent::Selection selection;
  SUBCASE("by id") { selection.pids = {first.pid(), second->pid()}; }
  SUBCASE("by name") { selection.names = {program.name}; }
  Following following(selection);
  const pid_t worker = std::stoi(first.order("fork"));
  {
    const Service command({program.path});
    CHECK(following.pass().size() == (selection.names.empty() ? 2 : 4));
  }
  following.pass();
  following.pass(std::chrono::hours(1));
  second.reset();
  ::kill(worker, SIGKILL);
  CHECK(eventually([&] {
    return following.pass(std::chrono::hours(1)) ==
           Listed{{program.name, first.pid()}, {program.name + "-2", 0}};
  }));
}

TEST_CASE("a program that detaches itself is still up") {
  const UniqueProgram program;
  Service launcher({program.path});
  Following following({.names = {program.name}, .children = true});
  const pid_t daemon = std::stoi(launcher.order("fork a daemon"));
  REQUIRE(eventually([&] { return ::getsid(daemon) == daemon; }));
  CHECK(following.pass() == Listed{{program.name, launcher.pid()}});
  ::kill(launcher.pid(), SIGKILL);
  CHECK(eventually([&] { return following.pass() == Listed{{program.name, daemon}}; }));
  ::kill(daemon, SIGKILL);
}

TEST_CASE("a process that has long been quiet stays checked and sampled, and its hang is still found") {
  Service service;
  const Served served("serve", {service.id(), "--stall.after=1s"});
  REQUIRE(served.comes_to(0, "deadlocked_threads"));
  // After eight quiet seconds, most of its ticks read only its CPU clock.
  CHECK(eventually([&] {
    const auto history = nlohmann::json::parse(served.get("/history?format=json").body);
    int sampled = 0;
    for (const auto& thread : history.at("threads")) {
      for (const auto& span : thread.at("spans")) sampled += span.at(1).get<int>() - span.at(0).get<int>();
    }
    return sampled > 12'000;
  }));
  CHECK(served.comes_to(0, "deadlocked_threads"));
  service.order("deadlock two threads");
  CHECK(served.comes_to(2, "deadlocked_threads"));
}

TEST_CASE("many processes are watched by a few threads, and each one's rejection is dumped") {
  std::deque<Service> services(12);
  Words ids;
  for (Service& service : services) {
    service.order("fill");
    ids.push_back(service.id());
  }
  const Served served("serve", ids);
  CHECK(eventually([&] {
    const std::filesystem::directory_iterator threads("/proc/" + std::to_string(served.agent.pid()) +
                                                      "/task");
    return std::distance(begin(threads), end(threads)) < 10;
  }));
  services.back().order("exhaust");
  CHECK_HAS(served.get(served.incident("exhaustion")).body, "hold_a_worker");
}

}  // namespace threadvitals::test
