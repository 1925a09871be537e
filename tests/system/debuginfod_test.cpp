// --debuginfod, against a real server.
#include <doctest/doctest.h>

#include <csignal>
#include <fstream>

#include "observer/render/format.hpp"
#include "observer/staged.hpp"
#include "system/cores.hpp"

namespace threadvitals::test {
namespace {

/// A stripped program that waits for a lock, and a debuginfod with its files. The server cannot be told to
/// listen only on loopback, so it has a network namespace with nothing else, which the program and the agent
/// join.
class DebugServer {
 public:
  DebugServer() {
    // dwz moves what the two debug files share into a third, as distributions do.
    const Outcome split = run({"sh", "-ec", R"(cd "$0"; mkdir served; cd served
        objcopy --only-keep-debug "$1" shop.debug; cp shop.debug ../twin.debug
        dwz -m common.debug -M /usr/lib/debug/.dwz/shop.debug shop.debug ../twin.debug
        objcopy --strip-all "$1" shop; cp shop ..)",
                               folder.path(), built("crashing")});
    REQUIRE_MESSAGE(split.status == 0, split.err);

    const Words isolated =
        ::geteuid() == 0 ? Words{"unshare", "--net"} : Words{"unshare", "--net", "--map-root-user"};
    const std::string debuginfod = THREADVITALS_SOURCE_DIR "/build/servers/bin/debuginfod";
    server_.emplace(
        isolated + Words{"sh", "-c", R"(ip link set lo up && echo ready && exec "$@")", "sh", debuginfod,
                         "--database=:memory:", "--port=8002", "--scan-file-dir", folder.path() / "served"},
        Words{"DEBUGINFOD_URLS="});
    REQUIRE(server_->read_line() == "ready");
    REQUIRE_MESSAGE(eventually([&] { return has_scanned_all(); }), server_->errors());

    shop.emplace(inside({program, "lock"}));
    shop->child.read_line();
    shop->child.write_line("");
    REQUIRE(eventually([&] { return has(agent({"dump", shop->id()}).out, "BLOCKED"); }));
  }

  Outcome agent(const Words& arguments, const std::string& servers = "http://127.0.0.1:8002") const {
    return run(inside(Words{built("threadvitals")} + arguments),
               {"DEBUGINFOD_URLS=" + servers, "DEBUGINFOD_CACHE_PATH=" + cache.path().string(),
                "DEBUGINFOD_TIMEOUT=" + timeout_seconds_, "DEBUGINFOD_RETRY_LIMIT=0", "no_proxy=*"});
  }

  /// It then accepts connections, and never answers.
  void stop() {
    ::kill(server_->pid(), SIGSTOP);
    REQUIRE(eventually(
        [&] { return proc::TaskFolder(server_->pid()).stat(server_->pid()).value().state == 'T'; }));
    timeout_seconds_ = "1";
  }

  bool was_asked() const { return has(server_->errors(), "/buildid/"); }

  ScratchFolder folder, cache;
  std::string program = folder.path() / "shop";
  std::optional<Dumpable> shop;

 private:
  Words inside(const Words& command) const {
    const Words user = ::geteuid() == 0 ? Words{} : Words{"--user", "--preserve-credentials"};
    return Words{"nsenter", "--target", std::to_string(server_->pid()), "--net"} + user + command;
  }

  bool has_scanned_all() const {
    const Outcome metrics =
        run(inside({"curl", "--silent", "--noproxy", "*", "http://127.0.0.1:8002/metrics"}));
    return has(metrics.out, "thread_work_total{role=\"scan\"} 3\n");
  }

  std::optional<Child> server_;
  std::string timeout_seconds_ = "90";
};

TEST_CASE("debuginfod is asked only with the flag, and then names frames, locks and the summary") {
  if (!can_make_namespaces()) return;
  const DebugServer server;
  const std::string id = server.shop->id();
  const Outcome unasked = server.agent({"dump", id, "--lines", "--format=json"});
  REQUIRE_FALSE(has(unasked.out, "parse_order"));
  const std::string saved = server.folder.path() / "dump.json";
  std::ofstream(saved) << unasked.out;
  CHECK_FALSE(has(server.agent({"show", saved, "--lines"}).out, "parse_order"));
  CHECK_FALSE(server.was_asked());

  SUBCASE("dump") {
    const Outcome outcome = server.agent({"dump", id, "--debuginfod", "--format=json"});
    const auto dump = std::get<model::Dump>(render::parse_json(outcome.out));
    CHECK(dump.snapshot.threads.size() == 2);
    for (const model::Thread& thread : dump.snapshot.threads) {
      if (thread.id != server.shop->pid) CHECK(thread.wait.value().lock_name == "lock");
    }
    CHECK(std::ranges::any_of(dump.highlights, [](auto& line) { return has(line.summary, "parse_order"); }));
    CHECK(eventually([&] { return server.was_asked(); }));
  }
  SUBCASE("a profile") {
    const Outcome outcome =
        server.agent({"dump", id, "--debuginfod", "--count=3", "--interval=1ms", "--format=folded"});
    CHECK_HAS(outcome.out, "serve;parse_order;");
    CHECK_HAS(outcome.out, " 3\n");
  }
  SUBCASE("show, with lines that need dwz's shared file") {
    const Outcome outcome = server.agent({"show", saved, "--debuginfod", "--lines"});
    CHECK_HAS(outcome.out, "parse_order at ");
    CHECK_HAS(outcome.out, "crashing.c:");
  }
  SUBCASE("show, of the history that led up to an incident") {
    model::Incident incident;
    incident.dump = std::get<model::Dump>(render::parse_json(unasked.out));
    model::History& history = incident.lead_up.emplace();
    history.process.modules = incident.dump.snapshot.modules;
    history.since = incident.dump.snapshot.time;
    history.until = history.since + std::chrono::seconds(1);
    for (const model::Thread& thread : std::exchange(incident.dump.snapshot.threads, {})) {
      history.threads.push_back(
          {thread.id, thread.name, {{history.since, history.until, history.stacks.size()}}});
      history.activities.push_back({.stack = history.stacks.size()});
      history.stacks.push_back({thread.frames, true});
    }
    std::ofstream(saved) << render::incident(incident, render::Format::json, {});
    const Outcome outcome = server.agent({"show", saved, "--debuginfod", "--format=trace"});
    CHECK_MESSAGE(has(outcome.out, "parse_order"), outcome.err, outcome.out);
  }
  SUBCASE("a core file whose program is gone") {
    const std::string core = server.shop->gcore();
    std::filesystem::remove(server.program);
    CHECK_HAS(server.agent({"dump", "--core", core}).out, "not found");
    CHECK_HAS(server.agent({"dump", "--core", core, "--debuginfod", "--format=folded"}).out,
              "serve;parse_order;");
  }
}

TEST_CASE("what debuginfod does not give is a warning, and never costs the dump") {
  if (!can_make_namespaces()) return;
  DebugServer server;
  const Words dump{"dump", server.shop->id(), "--debuginfod"};
  Outcome outcome;
  std::string reason;
  SUBCASE("nothing listens") {
    outcome = server.agent(dump, "http://127.0.0.1:8003");
    reason = "the server cannot be reached";
  }
  SUBCASE("it never answers") {
    server.stop();
    outcome = server.agent(dump);
    reason = "it took longer than DEBUGINFOD_TIMEOUT";
  }
  SUBCASE("it lacks the file") {
    std::filesystem::remove_all(server.folder.path() / "served");
    outcome = server.agent(dump);
    reason = "no server has it";
  }
  SUBCASE("the file is another program's") {
    REQUIRE_FALSE(has(server.agent(dump).err, server.program));
    for (const auto& entry : std::filesystem::recursive_directory_iterator(server.cache.path())) {
      if (entry.path().filename() != "debuginfo" || entry.file_size() == 0) continue;
      std::filesystem::remove(entry);
      std::filesystem::copy_file(built("bank"), entry);
    }
    outcome = server.agent(dump);
    reason = "the server sent some other file";
  }
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.out, "shop+0x");
  CHECK_HAS(outcome.err, "debuginfod did not give the debug file of /");
  CHECK_HAS(outcome.err, reason);
}

TEST_CASE("--debuginfod without a server or its library is an error that says so") {
  const ScratchFolder folder;
  const std::string absent = folder.path() / "absent";
  std::ofstream(folder.path() / "libdebuginfod.so.1") << "no library";
  for (const Words& words :
       {Words{"show", absent}, Words{"dump", "--core", absent}, Words{"dump", "--pid-file", absent}}) {
    const Words command = Words{built("threadvitals")} + words + Words{"--debuginfod"};
    const Outcome no_server = run(command, {"DEBUGINFOD_URLS= "});
    CHECK(no_server.status == 1);
    CHECK_HAS(no_server.err, "Set DEBUGINFOD_URLS");
    const Outcome no_library =
        run(command, {"DEBUGINFOD_URLS=file://" + absent, "LD_LIBRARY_PATH=" + folder.path().string()});
    CHECK(no_library.status == 1);
    CHECK_HAS(no_library.err, "Install libdebuginfod1");
  }
}

}  // namespace
}  // namespace threadvitals::test
