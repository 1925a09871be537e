// Unmodified services whose clients wait, and healthy ones that leave input unread.
#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <sys/un.h>

#include <fstream>
#include <regex>

#include "observer/base/descriptor.hpp"
#include "support/cgroup.hpp"
#include "support/requirement.hpp"
#include "system/hang.hpp"
#include "system/traffic.hpp"

namespace threadvitals::test {
namespace {

const Words after_a_second{"--exhausted.after", "1s"};

struct Outage {
  std::string name;
  /// What its finding must say always, and what only where the program has its symbols. A healthy one has
  /// none.
  Words always;
  Words named;
  std::string request = "GET\n";
};

const std::vector<Outage> outages{
    {"upstream",
     {"8 clients of port", "All 4 workers of pool http are in p", "which has not answered for"},
     {"fetch_prices"}},
    {"connection-pool",
     {"All 4 workers of pool http are in a condition wait"},
     {"Channel::take", "g_connections"}},
    {"future", {"All 4 workers of pool http"}, {"a wait for a future", "render_page"}},
    {"keepalive",
     {"All 4 workers of pool http", "4 clients at 127.0.0.1, which have sent nothing"},
     {"read_request"}},
    {"prethreaded", {"9 clients of port", "All 3 workers of pool orders", "not answered"}, {"load_session"}},
    {"prefork", {"9 clients of port", "All 3 workers of pool worker", "not answered"}, {"load_session"}},
    {"unix", {"9 clients of @threadvitals-outage-", "All 3 workers of pool worker"}, {"load_session"}},
    {"loop", {"11 clients of port", "not answered"}, {"load_session"}},
    {"computing", {"12 clients of port", "is on CPU"}, {"match_pattern"}},
    {"acceptor", {"11 clients of port", "waiting on the client 127.0.0.1:"}, {"read_request"}},
    {"descriptors", {"all 12 descriptors"}},
    {"sessions"},
    {"long-polls", {}, {}, "GET\nGET\n"},
    {"back-pressure", {}, {}, "PUT\n" + std::string(20'000, 'x')},
    {"paused"},
    {"publisher"}};

struct StagedOutage {
  StagedOutage(Outage given, const std::string& program, const SilentBackend& backend, const Words& port = {})
      : outage(std::move(given)), service(Words{built(program), outage.name, backend.port} + port) {}

  std::string id() const { return std::to_string(service.pid()); }

  void send_clients() {
    sockaddr_un local{AF_UNIX, {}};
    const bool is_unix = address.starts_with('@');
    sockaddr_in tcp = loopback(is_unix ? 0 : std::stoi(address.substr(address.find(':') + 1)));
    if (is_unix) address.copy(&local.sun_path[1], address.size(), 1);
    const auto* target = is_unix ? reinterpret_cast<sockaddr*>(&local) : reinterpret_cast<sockaddr*>(&tcp);
    const std::size_t size = is_unix ? offsetof(sockaddr_un, sun_path) + address.size() : sizeof tcp;
    for (int i = 0; i < 12; ++i) {
      const int client =
          clients.emplace_back(::socket(target->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
      REQUIRE(::connect(client, target, static_cast<socklen_t>(size)) == 0);
      REQUIRE(::send(client, outage.request.data(), outage.request.size(), 0) > 0);
    }
  }

  Outage outage;
  Child service;
  std::string address = service.read_line();
  std::vector<base::Descriptor> clients;
};

std::list<StagedOutage> stage_all(const std::string& program, const SilentBackend& backend) {
  std::list<StagedOutage> staged;
  for (const Outage& outage : outages) staged.emplace_back(outage, program, backend);
  return staged;
}

TEST_CASE("one dump says who waits and why, and raises nothing for the healthy") {
  const SilentBackend backend;
  for (const std::string program : {"outages", "outages_stripped"}) {
    std::list<StagedOutage> staged = stage_all(program, backend);
    for (StagedOutage& one : staged) one.send_clients();
    // The healthy come last, when their clients have been there for longer than the first outage's.
    for (const StagedOutage& one : staged) {
      INFO(program, " ", one.outage.name);
      const Words words = program == "outages" ? one.outage.always + one.outage.named : one.outage.always;
      std::string findings;
      const auto is_right = [&] {
        const std::string dump = run(Words{built("threadvitals"), "dump", one.id()} + after_a_second).out;
        findings = dump.substr(0, dump.find("\nSummary\n"));
        return std::ranges::all_of(words, [&](const std::string& word) { return has(findings, word); });
      };
      CHECK_MESSAGE(eventually(is_right), findings);
      CHECK_HAS(findings, words.empty() ? "\nFindings\n  none\n" : "\nFindings\n  exhaustion: ");
    }
  }
}

TEST_CASE("a dump names workers whose waits the kernel has no date for") {
  if (!has_mount_namespaces()) return;
  const SilentBackend backend;
  StagedOutage staged({"connection-pool"}, "outages", backend);
  staged.send_clients();
  std::string opening;
  const auto is_right = [&] {
    opening = opening_of(run(agent_without_dates() + Words{"dump", staged.id()} + after_a_second).out);
    return has(opening, "All 4 workers of pool http are in a condition wait");
  };
  CHECK_MESSAGE(eventually(is_right), opening);
}

TEST_CASE("the time that a dump spends watching is not added to a peer's silence") {
  if (!has_mount_namespaces()) return;
  const SilentBackend backend;
  StagedOutage staged({"prethreaded"}, "outages", backend);
  staged.send_clients();
  const std::regex times(R"(waited up to ([\d.]+) s.*not answered for ([\d.]+) s)");
  std::string opening;
  std::smatch seconds;
  const auto has_times = [&] {
    opening = opening_of(run(agent_without_dates() + Words{"dump", staged.id(), "--exhausted.after=4s"}).out);
    return std::regex_search(opening, seconds, times);
  };
  REQUIRE_MESSAGE(eventually(has_times), opening);
  CHECK_MESSAGE(std::stod(seconds[2]) < std::stod(seconds[1]) + 3, opening);
}

TEST_CASE("a wait whose last run the kernel has erased is dated by its load average") {
  if (!has_mount_namespaces()) return;
  const SilentBackend backend;
  StagedOutage staged({"connection-pool"}, "outages", backend);
  const Words dump{"dump", staged.id(), "--format=json"};
  // Nobody waits, so no dump watches.
  CHECK(eventually(
      [&] { return greatest("quietSeconds", run(agent_without_dates("exec_start") + dump).out) >= 2; }));
  CHECK(greatest("quietSeconds", run(agent_without_dates() + dump).out) < 1);
}

TEST_CASE("each outage becomes one incident unasked, which clears with its clients") {
  const SilentBackend backend;
  std::list<StagedOutage> staged = stage_all("outages", backend);
  std::list<Served> agents;
  for (StagedOutage& one : staged) {
    const Served& served = agents.emplace_back("serve", Words{"--children", one.id()} + after_a_second);
    CHECK(served.comes_to(0, "listener_waiting_connections", {"listener=\"" + one.address + '"'}));
    one.send_clients();
  }
  auto agent = agents.begin();
  for (const StagedOutage& one : staged) {
    const Served& served = *agent++;
    INFO(one.outage.name);
    const int expected = one.outage.always.empty() ? 0 : 1;
    // All but these leave input unread, for which an agent has had time to raise something.
    if (one.outage.name != "sessions")
      CHECK(eventually([&] { return served.metric("listener_oldest_wait_seconds") >= 3; }));
    CHECK(served.comes_to(expected, "incidents_total", {"kind=\"exhaustion\""}));
    CHECK(served.metric("findings", {"kind=\"exhaustion\""}) == expected);
    CHECK(served.get("/health").status == 200);
    CHECK(served.get("/health?check=exhaustion").status == (expected == 1 ? 503 : 200));
  }

  const Served& served = agents.front();
  CHECK(served.metric("listener_waiting_connections") == 8);
  CHECK_HAS(served.get("/incidents").body, "fetch_prices");
  // Its workers keep waking, and its acceptor has passed the clients on.
  CHECK(eventually(
      [&] { return served.metric("pool_oldest_running_task_age_seconds", {"pool=\"http\""}) >= 2; }));
  CHECK(served.comes_to(0, "pool_queued_tasks", {"pool=\"outages:"}));
  CHECK(promtool_complaints(served.url).empty());
  const linger reset{.l_onoff = 1, .l_linger = 0};
  for (const base::Descriptor& client : staged.front().clients)
    ::setsockopt(client.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  staged.front().clients.clear();
  CHECK(served.comes_to(0, "findings", {"kind=\"exhaustion\""}));
}

TEST_CASE("a stripped program's pool is inferred, and a thread that ended just before its outage is named") {
  const SilentBackend backend;
  StagedOutage one({"lost-consumer"}, "outages_stripped", backend);
  const Served served("serve", Words{one.id()} + after_a_second);
  const Words http{"pool=\"http\""};
  REQUIRE(served.comes_to(0, "pool_active_threads", http));
  CHECK(served.metric("pool_threads", http) == 4);
  CHECK(served.metric("pool_queued_tasks", http) == -1);
  CHECK(served.metric("pool_worker_deaths_total", http) == -1);
  // Only a thread that was seen to live for a while is told of.
  REQUIRE(
      eventually([&] { return greatest("quietSeconds", served.get("/threaddump?format=json").body) >= 4; }));
  one.send_clients();
  CHECK(served.comes_to(4, "pool_active_threads", http));
  CHECK(served.comes_to(8, "pool_queued_tasks", http));
  CHECK(eventually([&] { return has(served.get("/incidents").body, "Thread audit-writer ("); }));

  const Served late("serve", Words{one.id()} + after_a_second);
  CHECK(eventually([&] {
    const double active = late.metric("pool_active_threads", http);
    CHECK(active != 0);
    return active == 4;
  }));
}

TEST_CASE("an outage is raised under `run`, and by a Monitor") {
  const SilentBackend backend;
  Served launched("run", after_a_second + Words{"--", built("outages"), "upstream", backend.port});
  Child linked({built("outages_with_monitor"), "upstream", backend.port},
               {"THREADVITALS_LISTEN=127.0.0.1:0", "THREADVITALS_EXHAUSTED_AFTER=1s",
                "THREADVITALS_DUMP_DIRECTORY=" + (launched.folder.path() / "monitor").string()});
  const std::string monitor = "http://127.0.0.1:" + linked.read_line();
  std::vector<base::Descriptor> clients;
  for (const auto& [address, url] :
       {std::pair(launched.agent.read_line(), launched.url), {linked.read_line(), monitor}}) {
    const auto get = [url = url](const char* path) { return fetch(url + path).body; };
    for (int i = 0; i < 12; ++i) clients.push_back(send_to(address.substr(address.find(':') + 1), "GET\n"));
    CHECK(eventually([&] { return has(get("/incidents"), "All 4 workers of pool http"); }));
    CHECK(
        eventually([&] { return value_in(get("/metrics"), "pool_active_threads", {"pool=\"http\""}) == 4; }));
    CHECK_FALSE(has(get("/pools"), "tv-"));
  }
  ::kill(launched.agent.pid(), SIGTERM);
  launched.agent.finish();
}

TEST_CASE("the dump of a master has the stacks of its workers, also once it is stored") {
  const SilentBackend backend;
  StagedOutage one({"prefork"}, "outages", backend);
  one.send_clients();
  std::string json;
  REQUIRE(eventually([&] {
    json = run(Words{built("threadvitals"), "dump", one.id(), "--format=json"} + after_a_second).out;
    return has(json, "All 3 workers");
  }));
  const ScratchFolder folder;
  const std::string file = folder.path() / "dump.json";
  std::ofstream(file) << json;
  CHECK(run({built("threadvitals"), "show", file, "--format=json"}).out == json);
  const std::string text = run({built("threadvitals"), "show", file}).out;
  CHECK_HAS(text.substr(text.find("\nworker (pid ")), "outage::load_session(int)");
}

TEST_CASE("the program that was handed a listener is blamed, and not the one that keeps it") {
  const SilentBackend backend;
  StagedOutage one({"activator"}, "outages", backend);
  std::string child;
  REQUIRE(eventually([&] {
    std::ifstream("/proc/" + one.id() + "/task/" + one.id() + "/children") >> child;
    return !child.empty() && run({"cat", "/proc/" + child + "/comm"}).out == "sleep\n";
  }));
  const Served served("serve", Words{one.id(), child} + after_a_second);
  one.send_clients();
  CHECK(served.comes_to(1, "findings", {process_label("sleep"), "kind=\"exhaustion\""}));
  CHECK(eventually([&] { return served.metric("listener_oldest_wait_seconds") >= 4; }));
  CHECK(served.metric("findings", {process_label("outages"), "kind=\"exhaustion\""}) == 0);
}

TEST_CASE("a limit on threads is named") {
  const Cgroup cgroup("pids");
  if (!available(cgroup.has("pids.max"), "no cgroup with a limit on threads can be made")) return;
  const SilentBackend backend;
  StagedOutage one({"thread-limit"}, "outages", backend);
  cgroup.write("pids.max", "4");
  cgroup.write("cgroup.procs", one.id());
  one.send_clients();
  CHECK(eventually([&] {
    return has(run(Words{built("threadvitals"), "dump", one.id()} + after_a_second).out,
               "all 4 threads and processes");
  }));
}

TEST_CASE("clients in another network namespace are seen, also without the right to enter it") {
  const Words isolated{"unshare", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"};
  const Outcome trial = run(isolated + Words{"true"});
  if (!available(trial.status == 0, "no network namespaces: " + trial.err)) return;
  Child service(isolated + Words{built("outages"), "computing", "1"});
  const std::string url = "http://" + service.read_line();
  const std::string id = std::to_string(service.pid());
  const Words request{"nsenter", "--net", "--target", id, "curl", "--noproxy", "*", "--max-time", "200", url};
  const Child first(request), second(request);

  for (const Words& launcher :
       {Words{}, Words{"setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"}}) {
    const Served served("serve", Words{id} + after_a_second, launcher + Words{built("threadvitals")});
    CHECK_MESSAGE(served.comes_to(1, "incidents_total", {"kind=\"exhaustion\""}), served.agent.errors());
    CHECK(served.metric("listener_waiting_connections") == 2);
  }
}

TEST_CASE("a process is not blamed for the queue of another that shares its port") {
  const SilentBackend backend;
  const Outage stuck{"loop"};
  StagedOutage first(stuck, "outages", backend, {"0"});
  Child second(
      {built("outages"), "sessions", backend.port, first.address.substr(first.address.find(':') + 1)});
  REQUIRE(second.read_line() == first.address);
  // The kernel deals them out between the two.
  for (int round = 0; round < 4; ++round) first.send_clients();
  const auto dump_of = [](pid_t pid) {
    return run(Words{built("threadvitals"), "dump", std::to_string(pid)} + after_a_second).out;
  };
  REQUIRE(eventually([&] { return has(dump_of(first.service.pid()), "exhaustion: "); }));
  CHECK_HAS(dump_of(second.pid()), "\nFindings\n  none\n");
}

TEST_CASE("Unix clients that have gone are counted, but have no age") {
  const SilentBackend backend;
  StagedOutage one({"unix"}, "outages", backend);
  one.send_clients();
  one.clients.clear();
  const std::string dump =
      run(Words{built("threadvitals"), "dump", one.id(), "--format=json"} + after_a_second).out;
  CHECK(
      std::regex_search(dump, std::regex(R"("unaccepted":\{"connections":(9|1\d),"oldestSeconds":0\.0\})")));
}

TEST_CASE("a limit of 0 turns it off") {
  const SilentBackend backend;
  StagedOutage one(outages.front(), "outages", backend);
  one.send_clients();
  const Words dump{built("threadvitals"), "dump", one.id()};
  REQUIRE(eventually([&] { return has(run(dump + after_a_second).out, "exhaustion: "); }));
  CHECK_HAS(run(dump + Words{"--exhausted.after", "0"}).out, "\nFindings\n  none\n");
}

}  // namespace
}  // namespace threadvitals::test
