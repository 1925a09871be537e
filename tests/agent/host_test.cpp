// --host, always in a PID namespace of the test's own.
#include <sys/resource.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "pid_namespace.hpp"

namespace threadvitals::test {
namespace {

/// A PID and mount namespace whose first process is a shell, which obeys the test.
class Machine {
 public:
  Machine() {
    namespace fs = std::filesystem;
    fs::permissions(folder.path(), fs::perms::all);
    for (const char* name : {"redis", "shop", "cache", "job"})
      fs::copy_file(built("resident"), folder.path() / name);
    say("cd " + folder.path().string() + "; PATH=$PWD:" +
        fs::path(built("threadvitals")).parent_path().string() + ":$PATH; mkfifo -m 666 ready");
  }

  /// Runs a line of shell, and returns its output.
  std::string say(const std::string& line) {
    shell_.write_line("{ " + line + "\n} 2>&1 </dev/null; echo; echo said");
    std::string output;
    for (std::string next; (next = shell_.read_line()) != "said";) output += next + '\n';
    return output.substr(0, output.find_last_not_of('\n') + 1);
  }

  /// Starts a command that ends in a resident, and returns the resident's pid.
  std::string start(const std::string& command) { return say(command + " >ready 2>&1 & head -n 1 ready"); }

  /// The same in what /proc shows as that cgroup. Real ones are in tests/kernels.
  std::string start_in(const std::string& cgroup, const std::string& command) {
    const std::string file = "cgroup" + std::to_string(++cgroups_);
    std::ofstream(folder.path() / file) << "0::" << cgroup << '\n';
    return start("sh -c 'mount --bind " + file + " /proc/$$/cgroup; exec " + command + "'");
  }

  void stop(const std::string& pid, const std::string& signal = "TERM") {
    say("kill -" + signal + ' ' + pid + "; wait " + pid);
  }

  void serve(const std::string& options = "", const std::string& prefix = "") {
    agent = say(": >log; " + prefix +
                " threadvitals serve --host --web.listen-address=127.0.0.1:0 --dump.directory=dumps " +
                options + " >log 2>&1 & echo $!");
    std::string log;
    std::smatch match;
    const std::regex serving("serving (http\\S+)");
    // A busy machine takes long over thousands of processes.
    for (int minute = 0; minute < 3 && match.empty(); ++minute)
      static_cast<void>(eventually([&] { return std::regex_search(log = this->log(), match, serving); }));
    REQUIRE_MESSAGE(!match.empty(), log);
    url = match[1];
  }

  std::string log() const {
    return (std::ostringstream() << std::ifstream(folder.path() / "log").rdbuf()).str();
  }
  std::string get(const std::string& path) const { return fetch(url + path).body; }

  /// Each listed service but the shell, with its target's pid, and then the count of its other processes.
  std::map<std::string, std::string> services() const {
    std::map<std::string, std::string> listed;
    const auto status = nlohmann::json::parse(get("/page/status"));
    for (const auto& one : status.at("processes")) {
      const std::size_t others = one.at("descendants").size();
      if (one.at("pid") != 1)
        listed[one.at("name")] = one.at("pid").dump() + (others > 0 ? '+' + std::to_string(others) : "");
    }
    return listed;
  }

  void check_services(const std::map<std::string, std::string>& wanted) const {
    const bool came = eventually([&] { return services() == wanted; });
    CHECK_MESSAGE(came, nlohmann::json(services()).dump(), " is not ", nlohmann::json(wanted).dump());
  }

  /// "service kind" of each, in order.
  Words incidents() const {
    Words all;
    const auto list = nlohmann::json::parse(get("/incidents"));
    for (const auto& one : list.at("incidents"))
      all.push_back(one.at("process").get<std::string>() + ' ' + one.at("kind").get<std::string>());
    std::ranges::sort(all);
    return all;
  }

  ScratchFolder folder;
  std::string agent;
  std::string url;

 private:
  Child shell_{own_pid_namespace() + Words{"sh"}};
  int cgroups_ = 0;
};

void check_finds_both_among(int services, int processes) {
  Machine machine;
  for (int i = 0; i < services; ++i)
    machine.start("setsid redis " + std::to_string(processes) + " 2 quiet " + std::to_string(i));
  const std::string shop = machine.start_in("/system.slice/checkout.service", "shop 1 1 deadlock");
  machine.start("cache 1 1 exhausted");
  machine.serve("--exhausted.after=1s");
  CHECK(eventually([&] { return machine.incidents().size() >= 2; }));
  CHECK(machine.incidents() == Words{"cache exhaustion", "checkout deadlock"});
  const std::string metrics = machine.get("/metrics");
  CHECK(value_in(metrics, "deadlocked_threads", {process_label("checkout")}) == 2);
  CHECK(value_in(metrics, "process_info", {R"({process="checkout",unit="checkout.service"})"}) == 1);
  CHECK(value_in(metrics, "threads", {process_label("redis-2"), "worker", "sleeping"}) == processes);
  CHECK_HAS(metrics, "\nthreadvitals_unwatched_processes 0\n");
  CHECK(machine.services().size() == services + 2);
  CHECK(promtool_complaints_about(metrics) == "");
  machine.stop(machine.agent);

  const std::string screen = machine.say("threadvitals dump --host --exhausted.after=1s --check; echo $?");
  INFO(screen);
  CHECK(screen.starts_with(std::to_string(services + 3) + " services in "));
  CHECK(screen.find("deadlock: In checkout (pid " + shop) < screen.find("exhaustion: In cache (pid"));
  CHECK_HAS(screen, "serve_slowly");
  CHECK_HAS(screen, "No findings in " + std::to_string(services + 1) + " services: redis, ");
  CHECK(std::ranges::count(screen, '\n') < 24);
  CHECK(screen.ends_with("\n3"));
}

}  // namespace

TEST_CASE("one agent, and one dump, name the deadlocked and the exhausted service") {
  if (namespaces_work()) check_finds_both_among(3, 2);
}

TEST_CASE("they do so among 2000 processes" * doctest::skip()) {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  if (descriptors.rlim_max < 16'384) {
    MESSAGE("skipped: `ulimit -Hn` is too low for 2,000 processes");
  } else if (namespaces_work()) {
    check_finds_both_among(100, 20);
  }
}

TEST_CASE("a service is a unit, a pod's container, or a process that leads its session or listens") {
  if (!namespaces_work()) return;
  Machine machine;
  const std::string id(64, 'a');
  machine.say(
      "mount -t tmpfs none /var/log; mkdir /var/log/containers; touch /var/log/containers/web-7_prod_app-" +
      id + ".log");
  const std::string unit =
      machine.start_in("/system.slice/system-redis.slice/redis@6380.service", "redis 1 1 quiet");
  const std::string second =
      machine.start_in("/system.slice/system-redis.slice/redis@6380.service", "job 1 1 quiet");
  const std::string pod =
      machine.start_in("/kubepods/burstable/pod" + std::string(32, '1') + '/' + id, "shop 1 1 quiet");
  const std::string leader = machine.start("setsid shop 3 1 listening");
  const std::string listener = machine.start("cache 2 1 listening");
  machine.start("job 1 1 quiet");
  machine.start_in("/system.slice/noisy.service", "job 1 1 quiet");
  machine.serve("--exclude 'noi.*' --exclude red");
  machine.check_services({{"redis@6380", unit + "+1"},
                          {"prod/web-7/app", pod},
                          {"shop", leader + "+2"},
                          {"cache", listener + "+1"}});
  CHECK_HAS(machine.get("/metrics"),
            R"(_info{process="prod/web-7/app",container="app",pod="web-7",namespace="prod"} 1)");
  CHECK_HAS(machine.say("threadvitals top --host --once --exclude shop"), "Findings: none");

  // The unit lives on in its other process, and what was stopped soon after it came leaves nothing.
  machine.stop(unit);
  machine.stop(pod);
  const std::string later = machine.start("setsid job 1 1 quiet");
  machine.check_services(
      {{"redis@6380", second}, {"shop", leader + "+2"}, {"cache", listener + "+1"}, {"job", later}});
  CHECK_FALSE(has(machine.get("/metrics"), "web-7"));
}

TEST_CASE("the instances of a program keep their names over restarts in any order, also of the agent") {
  if (!namespaces_work()) return;
  Machine machine;
  std::map<std::string, std::string> pids;
  const std::map<int, std::string> names{{1, "redis"}, {2, "redis-2"}, {3, "redis-3"}, {0, "redis-4"}};
  const auto start = [&](std::initializer_list<int> ports) {
    for (const int port : ports)
      pids[names.at(port)] = machine.start("setsid redis 1 1 quiet --port 638" + std::to_string(port));
  };
  const auto stop_all = [&] {
    for (const auto& [name, pid] : std::exchange(pids, {})) machine.stop(pid);
  };
  start({3, 1, 2});
  machine.serve();
  machine.check_services(pids);

  stop_all();
  machine.check_services({});
  start({2});
  machine.check_services(pids);
  start({3, 1});
  machine.check_services(pids);

  machine.stop(machine.agent);
  stop_all();
  start({0, 3, 2, 1});
  machine.serve();
  machine.check_services(pids);

  machine.stop(machine.agent);
  stop_all();
  start({3});
  machine.serve();
  machine.check_services(pids);
}

TEST_CASE("a hang that crosses services is followed, and is one incident") {
  if (!namespaces_work()) return;
  Machine machine;
  // Only root can tell users apart.
  const std::string as_other = ::geteuid() == 0 ? "setpriv --reuid=65534 --regid=65534 --clear-groups " : "";
  machine.say("touch lock");
  machine.start("setsid sh -c 'exec 9<lock; flock 9; exec shop 1 1 exhausted'");
  machine.say("for name in left right; do cp $(command -v flock) $name; setsid " + as_other +
              "./$name lock true & done");
  machine.serve("--stall.after=1s --exhausted.after=0");
  const auto is_stalled = [&](const char* name) {
    return value_in(machine.get("/metrics"), "findings", {process_label(name), "stall"}) == 1;
  };
  REQUIRE_MESSAGE(
      eventually([&] { return is_stalled("left") && is_stalled("right") && !machine.incidents().empty(); }),
      machine.log());
  CHECK_HAS(machine.get("/health?check=stall"), "serve_slowly");
  if (!as_other.empty()) {
    const Outcome asked = run({"sh", "-c",
                               as_other + "curl -q -s --noproxy '*' \"$0/health?check=stall\" "
                                          "\"$0/threaddump?process=left\" \"$0/threaddump?process=shop\"",
                               machine.url});
    CHECK_HAS(asked.out, "See /threaddump");
    CHECK_FALSE(has(asked.out, "serve_slowly"));
  }
  machine.stop(machine.agent);
  CHECK(machine.say("find dumps -name '*.json' | wc -l") == "1");
  CHECK_HAS(machine.say("cat dumps/*/*.txt"), "serve_slowly");
}

TEST_CASE("servers that wait on a stuck backend are followed to it, and all have one incident") {
  if (!namespaces_work()) return;
  std::string suffix = ".port", wait = "recv";
  SUBCASE("over TCP") {}
  SUBCASE("in a poll of several descriptors") { wait = "poll"; }
  SUBCASE("over Unix sockets") { suffix = ".sock"; }
  Machine machine;
  const auto start = [&](const std::string& name, const std::string& rest) {
    return machine.start_in("/system.slice/" + name + ".service", "/usr/bin/python3 " THREADVITALS_SOURCE_DIR
                                                                  "/tests/agent/targets/tier.py " +
                                                                      name + suffix + rest);
  };
  const std::string store = start("store", "");
  start("api", " --upstream store" + suffix + " --wait " + wait);
  start("web", " --upstream api" + suffix + " --wait " + wait + " --workers 2 --clients 3");
  // This one is stuck for a reason of its own.
  machine.start("cache 1 1 exhausted");
  machine.serve("--exhausted.after=2s");
  const auto is_exhausted = [&](const char* name) {
    return value_in(machine.get("/metrics"), "findings", {process_label(name), "exhaustion"}) == 1;
  };
  REQUIRE_MESSAGE(eventually([&] {
                    return std::ranges::all_of(std::array{"web", "api", "store", "cache"}, is_exhausted) &&
                           machine.incidents().size() >= 2;
                  }),
                  machine.log());
  const std::string dump = machine.get("/threaddump?process=web&format=json");
  const auto finding = nlohmann::json::parse(dump.substr(0, dump.find('\n'))).at("findings").at(0);
  CHECK(finding.at("rootThreadId").dump() == store);
  CHECK_HAS(finding.at("summary").get<std::string>(), "stop_accepting");
  machine.stop(machine.agent);
  CHECK_MESSAGE(machine.say("find dumps -name '*.json' | wc -l") == "2", machine.log());
  CHECK(machine.say("find dumps/cache -name '*.json' | wc -l") == "1");
}

TEST_CASE("at the limit, workers give way to new services, and are counted") {
  if (!namespaces_work()) return;
  Machine machine;
  const std::string large = machine.start("setsid redis 10 1 quiet");
  machine.serve("", "prlimit --nofile=64:64");
  CHECK_HAS(machine.get("/metrics"), "\nthreadvitals_unwatched_processes 3\n");
  const std::string late = machine.start("setsid shop 1 1 quiet");
  machine.check_services({{"redis", large + "+5"}, {"shop", late}});
  CHECK(eventually([&] { return has(machine.get("/metrics"), "\nthreadvitals_unwatched_processes 4\n"); }));
  machine.say("kill -- -" + large + " || kill -TERM -" + large);
  CHECK(eventually([&] { return has(machine.get("/metrics"), "\nthreadvitals_unwatched_processes 0\n"); }));
}

TEST_CASE("--host refuses another target, and --exclude a bad pattern") {
  if (!namespaces_work()) return;
  Machine machine;
  CHECK_HAS(machine.say("threadvitals dump --host 1"), "takes no other target");
  CHECK_HAS(machine.say("threadvitals dump 1 --exclude x"), "--exclude requires --host");
  const std::string refusal = machine.say("threadvitals dump --host --exclude '*x('; echo $?");
  CHECK_HAS(refusal, "'*x(' is not a regular expression");
  CHECK(refusal.ends_with("\n2"));
}

}  // namespace threadvitals::test
