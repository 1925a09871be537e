#include <sys/wait.h>

#include "served.hpp"

namespace threadvitals::test {
namespace {

void check_refusal(const Words& words, int status, const std::string& reason) {
  const ScratchFolder home;
  const Outcome outcome =
      run(Words{built("threadvitals")} + words, {"XDG_STATE_HOME=" + home.path().string()});
  CHECK_MESSAGE(outcome.status == status, outcome.err);
  CHECK_HAS(outcome.err, reason);
  CHECK(outcome.out.empty());
}

}  // namespace

TEST_CASE("help and the version go to standard output") {
  const Outcome help = run({built("threadvitals"), "serve", "--help"});
  CHECK(help.status == 0);
  CHECK_HAS(help.out, "--web.listen-address");
  CHECK(run({built("threadvitals"), "--version"}).out.starts_with("threadvitals 0."));
}

TEST_CASE("wrong usage exits with 2 and names the fault") {
  const Service service;
  check_refusal({}, 2, "serve");
  check_refusal({"watch"}, 2, "watch");
  check_refusal({service.id()}, 2, "threadvitals dump 1234");
  check_refusal({"serve"}, 2, "--instrumented");
  check_refusal({"serve", "--children"}, 2, "target");
  check_refusal({"serve", "my-service"}, 2, "--name");
  check_refusal({"serve", "0"}, 2, "positive");
  check_refusal({"serve", "--name", ""}, 2, "empty");
  check_refusal({"serve", service.id(), "--dump.interval", "soon"}, 2, "soon");
  check_refusal({"serve", service.id(), "--dump.max", "-1"}, 2, "--dump.max");
  check_refusal({"serve", service.id(), "--group", "(=x"}, 2, "--group");
  check_refusal({"serve", service.id(), "--log.format", "xml"}, 2, "json");
  check_refusal({"serve", service.id(), "--web.listen-address", "localhost"}, 2, "port");
  check_refusal({"serve", service.id(), "--debug-dir", "/no/such/folder"}, 2, "is not a folder");
  check_refusal({"serve", service.id(), "--web.allow-user", "no-such-user"}, 2, "no user 'no-such-user'");
  check_refusal({"serve", service.id(), "--web.allow-user", ""}, 2, "empty");
  check_refusal({"run"}, 2, "command");
  check_refusal({"run", "true"}, 2, "after --");
}

TEST_CASE("a failure exits with 1 and names the cause") {
  Service service;
  const std::string free_port = "--web.listen-address=127.0.0.1:0";
  check_refusal({"serve", free_port, "2147483647"}, 1, "no such process");
  check_refusal({"run", free_port, "--", "/no/such/program"}, 1, "cannot run /no/such/program: No such file");
  check_refusal({"serve", free_port, service.id(), "--web.config.file=/no/such.yml"}, 1, "/no/such.yml");
  check_refusal({"dump", "--pid-file", "/tmp"}, 1, "/tmp is not a regular file");

  const Served first("serve", {service.id()});
  const std::string taken = first.url.substr(sizeof "http:/");
  check_refusal({"serve", service.id(), "--web.listen-address", taken}, 1,
                taken + ": address already in use");
  check_refusal({"run", "--web.listen-address", taken, "--", "echo", "started"}, 1, taken);

  ::kill(service.pid(), SIGKILL);
  siginfo_t ended{};
  ::waitid(P_PID, service.pid(), &ended, WEXITED | WNOWAIT);
  check_refusal({"serve", free_port, service.id()}, 1, "zombie");
}

TEST_CASE("a dump directory that begins with ~ lies in the home folder") {
  const ScratchFolder home;
  Service service;
  const Served served("serve", {service.id(), "--dump.directory=~/dumps"},
                      {"env", "HOME=" + home.path().string(), built("threadvitals")});
  service.order("exhaust");
  CHECK(served.logs(" is in " + (home.path() / "dumps/agent_service/").string()));
}

TEST_CASE("with --dump.max 0 a finding is only logged") {
  Service service;
  const Served served("serve", {service.id(), "--dump.max=0"});
  service.order("deadlock");
  CHECK(served.logs("agent_service: Deadlock"));
  CHECK(std::filesystem::is_empty(served.folder.path()));
}

TEST_CASE("several ids may come as one word, as from pidof or pgrep") {
  const Service first;
  const Service second;
  for (const char* separator : {" ", "\n", ","}) {
    const Served served("serve", {first.id() + separator + second.id()});
    CHECK(served.metric("up", {process_label("agent_service-2")}) == 1);
  }
}

}  // namespace threadvitals::test
