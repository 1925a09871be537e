#include "observer/base/file.hpp"
#include "pid_namespace.hpp"
#include "public_copy.hpp"
#include "served.hpp"
#include "support/requirement.hpp"

namespace threadvitals::test {
namespace {

std::string children_of(pid_t pid) {
  return base::read_file(base::path_of(pid, "task/" + std::to_string(pid) + "/children")).value();
}

}  // namespace

TEST_CASE("an agent that is not root") {
  if (!available(::geteuid() == 0, "only root can start processes as another user")) return;
  const PublicCopy programs;

  SUBCASE("reads the pools and stacks of its own user's process") {
    Service service(programs.command(nobody, "agent_service"));
    service.order("exhaust");
    const Served served("serve", {service.id()}, programs.command(nobody, "threadvitals"));
    CHECK_HAS(served.get(served.incident("exhaustion")).body, "hold_a_worker");
    CHECK(served.metric("stacks_readable") == 1);
  }
  SUBCASE("serves the thread metrics of another user's, and says how to get the stacks") {
    Service service;
    service.order("fill");
    const Served served("serve", {service.id()}, programs.command(nobody, "threadvitals"));
    CHECK(served.comes_to(2, "threads", {process_label("agent_service"), "group=\"orders\"", "sleeping"}));
    CHECK(served.comes_to(0, "stacks_readable"));
    CHECK_HAS(served.get("/threaddump").body, "CAP_SYS_PTRACE");
    CHECK(served.logs("CAP_SYS_PTRACE"));
  }
}

TEST_CASE("a target in a PID namespace has its workers and tasks matched to its threads") {
  if (!namespaces_work()) return;
  const UniqueProgram program;
  Service service(own_pid_namespace() + Words{program.path});
  service.order("exhaust");
  const Served served("serve", {"--name", program.name});
  served.incident("exhaustion");
  const std::string workers = served.get("/threaddump?pool=orders").body;
  CHECK_HAS(workers, "charge card");
  CHECK_HAS(workers, "hold_a_worker");
}

TEST_CASE("--instrumented finds the processes that link the library, and no others") {
  if (!namespaces_work()) return;
  const std::string script = R"(exec 3<&0; sleep 600 & (read -r go; exec "$0") <&3 & exec "$@")";
  Served served(
      "serve", {"--instrumented"},
      own_pid_namespace() + Words{"sh", "-c", script, built("agent_service"), built("threadvitals")});
  CHECK(served.metric("up") == -1);
  served.agent.write_line("go\nfill");
  CHECK(served.comes_to(2, "pool_active_threads", {process_label("agent_service")}));
  const std::string metrics = served.get("/metrics").body;
  CHECK(metrics.find("\nthreadvitals_up{") == metrics.rfind("\nthreadvitals_up{"));
}

TEST_CASE("a process that is given a dead target's id is not taken for it") {
  if (!namespaces_work()) return;
  const ScratchFolder folder;
  // Start times are in ticks of 10 ms, and the two processes must differ by one.
  const std::string script = R"(
    start() { echo 499 >/proc/sys/kernel/ns_last_pid; sleep 600 & echo $!; }
    start >"$0"
    "$@" &
    read -r go; sleep 0.02; kill 500; wait 500; start
    read -r go; touch "$0"; wait)";
  const std::string file = folder.path() / "sleep.pid";
  Served served("serve", {"500", "--pid-file", file},
                own_pid_namespace() + Words{"sh", "-c", script, file, built("threadvitals")});
  CHECK(served.metric("up") == 1);
  served.agent.write_line("go");
  REQUIRE(served.agent.read_line() == "500");
  REQUIRE(served.logs("is stale"));
  CHECK(served.get("/threaddump").status == 503);
  served.agent.write_line("go");
  CHECK(eventually([&] { return served.get("/threaddump").status == 200; }));
}

TEST_CASE("a process that hidepid hides is said to be hidden") {
  if (!available(::geteuid() == 0, "only root can change its user") || !namespaces_work()) return;
  const PublicCopy copy;
  const std::string script = R"(
    mount -t proc -o hidepid=2 proc /proc || exit
    echo 1 >"$0/shell.pid"; chmod a+r "$0/shell.pid"
    env "$@"; exit)";
  const auto error_of = [&](const Words& target) {
    return run(own_pid_namespace() + Words{"sh", "-c", script, copy.folder.path()} +
               copy.command(65534, "threadvitals") + Words{"dump"} + target)
        .err;
  };
  CHECK_HAS(error_of({"1"}), "process 1 exists, but /proc is mounted with hidepid=2");
  CHECK_HAS(error_of({"--pid-file", copy.folder.path() / "shell.pid"}), "process 1 exists, but");
  CHECK_HAS(error_of({"--name", "sh"}), "It may be hidden: /proc is mounted with hidepid=2");
  CHECK_HAS(error_of({"4000"}), "no such process");
}

TEST_CASE("a master is its service's target although ids wrapped around before it forked") {
  if (!namespaces_work()) return;
  const ScratchFolder folder;
  const std::string script = R"(
    next_id() { echo $(($1 - 1)) >/proc/sys/kernel/ns_last_pid; }
    mkfifo "$0/forked" "$0/never"
    next_id 500
    (next_id 100; (read -r line <"$0/never") & echo >"$0/forked"; wait) &
    read -r line <"$0/forked"
    "$@")";
  const Served served(
      "serve", {"500", "--children"},
      own_pid_namespace() + Words{"bash", "-c", script, folder.path(), built("threadvitals")});
  const std::string dumps = served.get("/threaddump?process=bash&format=json").body;
  CHECK_HAS(dumps.substr(0, dumps.find('\n')), "\"pid\":500,");
  CHECK_HAS(dumps.substr(dumps.find('\n')), "\"pid\":100,");
}

TEST_CASE("as a container's first process, run reaps orphans and passes on a stop") {
  if (!namespaces_work()) return;
  const std::string script =
      R"(trap 'exit 7' TERM; (true &); (true &); echo ready; while :; do read -r line; done)";
  Served served("run", {"--", "sh", "-c", script}, own_pid_namespace() + Words{built("threadvitals")});
  served.agent.read_line();
  const pid_t first = std::stoi(children_of(served.agent.pid()));
  CHECK(eventually([&] {
    const std::string children = children_of(first);
    return children.find(' ') + 1 == children.size();
  }));
  ::kill(first, SIGTERM);
  CHECK(served.agent.finish().status == 7);
}

}  // namespace threadvitals::test
