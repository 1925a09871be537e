#include <fcntl.h>

#include <cstdlib>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/task.hpp"
#include "served.hpp"

namespace threadvitals::test {
namespace {

char state_of(pid_t pid) {
  const auto stat = proc::parse_stat(base::read_file(base::path_of(pid, "stat")).value_or(""));
  return stat ? stat->state : 'X';
}

}  // namespace

TEST_CASE("run gives the command its words, input and output, and returns its status") {
  Served served("run", {"--", "sh", "-c", R"(read -r line; printf '[%s]' "$line" "$@"; exit 42)", "sh",
                        "--help", "", "--", "[a,b]"});
  served.agent.write_line("typed");
  const Outcome outcome = served.agent.finish();
  CHECK(outcome.out == "[typed][--help][][--][[a,b]]");
  CHECK(outcome.status == 42);
}

TEST_CASE("the command inherits the signal settings, descriptors and limits that it would have had alone") {
  const Words settings{"--ignore-signal=CHLD,HUP", "--block-signal=USR1", "prlimit", "--nofile=100:"};
  for (const Words& command : {Words{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"},
                               Words{"ls", "/proc/self/fd"}, Words{"cat", "/proc/self/limits"}}) {
    const Outcome outcome =
        Served("run", Words{"--"} + command, settings + Words{built("threadvitals")}).agent.finish();
    CHECK(outcome.status == 0);
    CHECK(outcome.out == run(settings + command).out);
  }
}

TEST_CASE("run serves for the command, and keeps its crash for the next run") {
  const ScratchFolder folder;
  const Words arguments{"--dump.directory", folder.path(), "--", built("agent_service")};
  Served first("run", arguments);
  first.agent.write_line("fill");
  REQUIRE(first.comes_to(1, "pool_queued_tasks", {process_label("agent_service")}));
  CHECK_HAS(first.get("/threaddump").body, "hold_a_worker");
  first.agent.write_line("crash");
  CHECK(first.agent.finish().status == 128 + SIGSEGV);

  const Served second("run", arguments);
  CHECK_HAS(second.get(second.incident("unclean_exit")).body, "SIGSEGV");
}

TEST_CASE("dumps of a running command do not take its exit status") {
  Served served("run", {"--", "sh", "-c", "trap 'exit 5' TERM; echo; while [ -d /proc/$PPID ]; do :; done"});
  served.agent.read_line();
  for (int count = 0; count < 10; ++count) CHECK(served.get("/threaddump").status == 200);
  ::kill(served.agent.pid(), SIGTERM);
  CHECK(served.agent.finish().status == 5);
}

TEST_CASE("run passes signals on") {
  Served served("run", {"--", built("signal_echo")});
  served.agent.read_line();
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGWINCH, SIGRTMIN + 3}) {
    ::kill(served.agent.pid(), number);
    CHECK(served.agent.read_line() == std::to_string(number));
  }
  ::kill(served.agent.pid(), SIGTERM);
  CHECK(served.agent.finish().status == 9);
}

TEST_CASE("the command outlives a killed agent") {
  Served served("run", {"--", built("signal_echo")});
  const pid_t command = std::stoi(served.agent.read_line());
  ::kill(served.agent.pid(), SIGKILL);
  REQUIRE(eventually([&] { return state_of(served.agent.pid()) == 'Z'; }));
  ::kill(command, SIGUSR1);
  CHECK(served.agent.read_line() == std::to_string(SIGUSR1));
  ::kill(command, SIGTERM);
}

TEST_CASE("on a terminal Ctrl-C reaches the command once, and a hang-up reaches it too") {
  base::Descriptor terminal(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  REQUIRE(::unlockpt(terminal.get()) == 0);
  const Words on_terminal{"sh", "-c", R"(exec setsid --ctty "$@" <"$0")", ::ptsname(terminal.get()),
                          built("threadvitals")};
  Served served("run", {"--", built("signal_echo")}, on_terminal);
  served.agent.read_line();

  // While the agent is stopped, a copy from it cannot merge with the terminal's own signal.
  ::kill(served.agent.pid(), SIGSTOP);
  REQUIRE(eventually([&] { return state_of(served.agent.pid()) == 'T'; }));
  REQUIRE(::write(terminal.get(), "\x03", 1) == 1);
  CHECK(served.agent.read_line() == std::to_string(SIGINT));
  ::kill(served.agent.pid(), SIGCONT);
  ::kill(served.agent.pid(), SIGUSR1);
  CHECK(served.agent.read_line() == std::to_string(SIGUSR1));

  terminal.reset();
  CHECK(served.agent.read_line() == std::to_string(SIGHUP));
  ::kill(served.agent.pid(), SIGTERM);
  CHECK(served.agent.finish().status == 9);
}

TEST_CASE("job control stops and continues the agent and the command together") {
  // `set -m` gives the job a process group of its own, as an interactive shell does.
  const Words as_job{"bash", "-c", R"(set -m; "$@" & set +m; read -r done)", "bash", built("threadvitals")};
  Served served("run", {"--", built("signal_echo")}, as_job);
  const pid_t command = std::stoi(served.agent.read_line());
  const pid_t agent = ::getpgid(command);
  REQUIRE(agent != ::getpgrp());
  ::kill(agent, SIGTSTP);
  CHECK(eventually([&] { return state_of(agent) == 'T' && state_of(command) == 'T'; }));
  ::kill(agent, SIGCONT);
  CHECK(eventually([&] { return state_of(agent) == 'S' && state_of(command) == 'S'; }));
  ::kill(agent, SIGTERM);
  served.agent.finish();
}

}  // namespace threadvitals::test
