#include <fstream>
#include <future>
#include <optional>

#include "served.hpp"
#include "support/requirement.hpp"

namespace threadvitals::test {

TEST_CASE("a target on a mount that hangs is not checked, and holds up nothing else") {
  const ScratchFolder point;
  const ScratchFolder files;
  const UniqueProgram program;
  const UniqueProgram latecomer;
  std::ofstream(files.path() / "spare.pid") << "starting";
  Child mount({built("hanging_mount"), point.path(), program.path, files.path() / "spare.pid"});
  if (const std::string said = mount.read_line(); !available(said == "mounted", "no FUSE mount: " + said))
    return;
  const std::string mounter = std::to_string(mount.pid());
  const std::string path = point.path() / program.name;
  // All of it is cached, so the target itself never waits for the mount.
  REQUIRE(run({"nsenter", "-m", "-t", mounter, "cksum", path}).status == 0);
  std::optional<Service> stricken(Words{"nsenter", "-m", "-t", mounter, path});
  Service bystander;
  const std::string pid_file = "/proc/" + mounter + "/root" + (point.path() / "spare.pid").string();
  Served served("serve", {stricken->id(), bystander.id(), "--name", latecomer.name, "--pid-file", pid_file});
  REQUIRE(served.comes_to(0, "deadlocked_threads", {process_label(program.name)}));

  mount.write_line("hang");
  mount.read_line();
  stricken->order("deadlock two threads");
  Child dump({built("threadvitals"), "dump", "--check", stricken->id(), bystander.id()});
  auto both = std::async(std::launch::async, [&] { return served.get("/threaddump"); });

  bystander.order("exhaust");
  CHECK_HAS(served.get(served.incident("exhaustion")).body, "hold_a_worker");
  const Service late({latecomer.path});
  CHECK(served.comes_to(1, "up", {process_label(latecomer.name)}));
  CHECK(served.logs("spare.pid does not return"));

  const Reply dumps = both.get();
  CHECK_HAS(dumps.body, "No dump of " + program.name + ": reading its files or memory does not return");
  CHECK_HAS(dumps.body, "agent_service (pid " + bystander.id());
  CHECK(eventually([&] { return has(served.get("/health").body, "a mount that hangs"); }));
  CHECK(served.metric("deadlocked_threads", {process_label(program.name)}) == -1);
  CHECK(served.get("/threaddump?process=" + program.name).status == 500);

  const Outcome dumped = dump.finish();
  CHECK(dumped.status == 1);
  CHECK_HAS(dumped.err, program.name + " (pid " + stricken->id() + ") is not checked");
  CHECK_HAS(dumped.out, "agent_service (pid " + bystander.id());

  ::kill(stricken->pid(), SIGKILL);
  CHECK(served.comes_to(0, "up", {process_label(program.name)}));
  ::kill(served.agent.pid(), SIGTERM);
  CHECK(served.agent.finish().status == 0);
  // Whatever still waits for the mount goes on once it has gone.
  mount.finish();
}

}  // namespace threadvitals::test
