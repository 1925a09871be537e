// `threadvitals dump` and `threadvitals show`, as people type them.

#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "observer/staged.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words dump_of(pid_t pid) { return {built("threadvitals"), "dump", std::to_string(pid)}; }

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// Copies of programs in a folder that any user may enter.
class PublicFolder {
 public:
  PublicFolder() { fs::permissions(folder_.path(), fs::perms::others_exec, fs::perm_options::add); }

  std::string copy_of(const std::string& program) const {
    fs::copy_file(built(program), folder_.path() / program, fs::copy_options::skip_existing);
    return folder_.path() / program;
  }

 private:
  ScratchFolder folder_;
};

/// What to put before a command so that it does not run as root.
Words unprivileged() {
  if (::geteuid() != 0) return {};
  return {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
}

TEST_CASE("dump prints every format, and no colour into a pipe") {
  const Staged target({built("shapes_optimised")});
  for (const std::string format : {"text", "jstack", "json", "folded"}) {
    const Outcome outcome = run(dump_of(target.pid()) + Words{"--all", "--format", format});
    CAPTURE(format);
    CHECK(outcome.status == 0);
    CHECK(outcome.err == "");
    CHECK(holds(outcome.out, "shapes::huge_frame"));
    CHECK_FALSE(holds(outcome.out, "\x1b"));
  }
  CHECK(holds(run(dump_of(target.pid()) + Words{"--all", "--lines"}).out, "stack_shapes.cpp:"));
}

TEST_CASE("a terminal gets colour, unless NO_COLOR is set") {
  const Staged target({built("restless"), "crowd", "1", "0"});
  const auto on_terminal = [&](const std::string& no_color) {
    return run({"script", "-qec", R"("$AGENT" dump --all )" + std::to_string(target.pid()), "/dev/null"},
               {"AGENT=" + built("threadvitals"), "SHELL=/bin/sh", "TERM=xterm", "NO_COLOR=" + no_color})
        .out;
  };
  CHECK(holds(on_terminal(""), "\x1b["));
  CHECK(holds(on_terminal("1"), "restless::idle()"));
  CHECK_FALSE(holds(on_terminal("1"), "\x1b["));
}

TEST_CASE("no control character in a name reaches the terminal") {
  const ScratchFolder folder;
  // Clearing the screen, in its 7-bit and 8-bit forms, a carriage return and the bell.
  const std::string odd = "<\x1b[2J\xc2\x9b\x9b\r\a>";
  const std::string program = folder.path() / ("program" + odd), fifo = folder.path() / ("fifo" + odd);
  REQUIRE(run({"objcopy", "--redefine-sym", "main=function" + odd, built("restless"), program}).status == 0);
  REQUIRE(::mkfifo(fifo.c_str(), 0600) == 0);
  const Staged target({program, "named", "t" + odd, fifo});
  const auto shown_by = [](const Words& command) {
    const Outcome outcome = run(command);
    CHECK_MESSAGE((outcome.out + outcome.err).find_first_of("\x1b\x9b\r\a") == std::string::npos,
                  command.back());
    return outcome.out + outcome.err;
  };

  const std::string saved = folder.path() / "dump.json";
  std::ofstream(saved) << shown_by(dump_of(target.pid()) + Words{"--format=json"});
  for (const Words& command : {dump_of(target.pid()), Words{built("threadvitals"), "show", saved}}) {
    CHECK(holds(shown_by(command), "program<\\x1b[2J"));
    const std::string text = shown_by(command + Words{"--all"});
    for (const std::string name : {"program", "fifo", "function", " t"})
      CHECK(holds(text, name + "<\\x1b[2J"));
    for (const char* format : {"--format=jstack", "--format=folded", "--format=json"}) {
      CHECK(holds(shown_by(command + Words{format}), "function"));
    }
    CHECK(holds(shown_by(command + Words{"--pool", odd}), "has no pool"));
    CHECK(holds(shown_by(command + Words{"--thread=1073741824"}), "program<"));
  }
  CHECK(holds(shown_by(dump_of(target.pid()) + Words{"--all", "--count=2", "--interval=1ms"}), "function"));
}

TEST_CASE("--check exits with 3 on a deadlock, also in a program with no symbols") {
  for (const std::string program : {"waits_named", "waits_nameless"}) {
    const Staged target({built(program)});
    CHECK(run(dump_of(target.pid())).status == 0);
    CHECK(run(dump_of(target.pid()) + Words{"--check"}).status == 3);
    CHECK(run(dump_of(target.pid()) + Words{"--check", "--thorough"}).status == 3);
  }
  const Staged healthy({built("shapes_optimised")});
  CHECK(run(dump_of(healthy.pid()) + Words{"--check"}).status == 0);
}

TEST_CASE("locks are understood without the C library's debug files") {
  if (!can_make_namespaces()) return;
  Child shell(in_namespaces({"sh", "-c", R"(
    [ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug
    sleep 1000 | "$1" &
    read go
    "$0" dump $! --format json)",
                             built("threadvitals"), built("waits_named")}));
  REQUIRE(shell.read_line() == "ready");
  const pid_t init = child_of(shell.pid());
  std::istringstream children(
      base::read_file(base::path_of(init, "task/" + std::to_string(init) + "/children")).value());
  for (pid_t child = 0; children >> child;) REQUIRE(eventually([&] { return is_settled(child); }));
  shell.write_line("go");

  const std::string json = shell.finish().out;
  CHECK_FALSE(holds(json, "start_thread"));
  CHECK(occurrences(json, R"("deadlock")") == 2);
  CHECK(occurrences(json, R"("abandoned_lock")") == 1);
  CHECK(occurrences(json, R"("lockOwnerName":"holder")") == 7);
}

TEST_CASE("--thread shows one thread, with the findings of its whole process") {
  const Staged target({built("waits_named")});
  const std::string thread = std::to_string(thread_named(target.dump(), "cross-1").id);
  for (const char* format : {"text", "jstack", "folded"}) {
    CHECK(run(dump_of(target.pid()) + Words{"--thread", thread, "--format", format}).status == 0);
  }
  const std::string json = run(dump_of(target.pid()) + Words{"--thread", thread, "--format=json"}).out;
  CHECK(occurrences(json, R"("threadName")") == 1);
  const std::string nid = (std::ostringstream() << "0x" << std::hex << std::stoi(thread)).str();
  CHECK(holds(run(dump_of(target.pid()) + Words{"--thread", nid, "--format=jstack"}).out, "nid=" + nid));
  CHECK(occurrences(json, R"("deadlock")") == 2);
}

TEST_CASE("what is not there is named in an error") {
  const Staged target({built("restless"), "crowd", "1", "0"});
  const auto fails_with = [](const Words& command, int status, const std::string& message) {
    const Outcome outcome = run(command);
    CHECK(outcome.status == status);
    CHECK_MESSAGE(holds(outcome.err, message), outcome.err);
    CHECK(outcome.out == "");
  };
  const Words dump = dump_of(target.pid());
  fails_with(dump_of(1 << 30), 1, "1073741824");
  fails_with(dump + Words{"--thread", "1073741824"}, 1, "has no thread 1073741824");
  fails_with(dump + Words{"--pool", "orders"}, 1, "has no pool 'orders'");
  fails_with(dump + Words{"--format", "xml"}, 2, "jstack");
  fails_with(dump + Words{"--count", "0"}, 2, "--count");
  fails_with(dump + Words{"--debug-dir", "/no/such/folder"}, 2, "is not a folder");
  fails_with({built("threadvitals"), "dump"}, 2, "target");
  fails_with({built("threadvitals"), "show", "/no/such/file"}, 1, "cannot read /no/such/file");
  fails_with({built("threadvitals"), "show", built("restless")}, 1, built("restless") + ": ");
  fails_with(Words{"sh", "-c", R"(exec "$@" >/dev/full)", "sh"} + dump, 1, "cannot write");
}

TEST_CASE("--count adds up the samples") {
  const Staged target({built("restless"), "crowd", "3", "0"});
  const Words sampling = dump_of(target.pid()) + Words{"--count", "5", "--interval", "1ms", "--format"};
  CHECK(occurrences(run(sampling + Words{"folded"}).out, " 15\n") == 1);
  CHECK(occurrences(run(sampling + Words{"json"}).out, "\n") == 5);
}

TEST_CASE("Ctrl-C ends a profile, and prints what there is") {
  const Staged target({built("restless"), "crowd", "3", "0"});
  Child agent(dump_of(target.pid()) + Words{"--count", "2", "--interval", "1h", "--format", "folded"});
  REQUIRE(eventually([&] { return blocked_in(agent.pid(), agent.pid()) == SYS_rt_sigtimedwait; }));
  ::kill(agent.pid(), SIGINT);
  const Outcome outcome = agent.finish();
  CHECK(outcome.status == 0);
  CHECK(holds(outcome.out, " 3\n"));
  CHECK(holds(outcome.err, "stopped after 1 sample"));
}

TEST_CASE("several processes are dumped one after another") {
  const Staged first({built("restless"), "crowd", "1", "0"}), second({built("shapes_optimised")});
  const Outcome outcome = run(dump_of(first.pid()) + Words{std::to_string(second.pid()), "--format", "json"});
  CHECK(occurrences(outcome.out, "\n") == 2);
  CHECK(holds(outcome.out, "restless::idle()"));
  CHECK(holds(outcome.out, "shapes::plain()"));
}

TEST_CASE("show prints a saved dump, and names a stripped program's from its debug file") {
  const ScratchFolder folder, empty;
  const std::string program = folder.path() / "shop", saved = folder.path() / "dump.json";
  const fs::path symbols = folder.path() / "symbols";
  fs::create_directory(symbols);
  REQUIRE(run({"objcopy", "--only-keep-debug", built("waits_named"), symbols / "shop.debug"}).status == 0);
  REQUIRE(run({"objcopy", "--strip-all", built("waits_named"), program}).status == 0);
  const std::string json = run(dump_of(Staged({program}).pid()) + Words{"--format", "json"}).out;
  std::ofstream(saved) << json;
  fs::remove(program);

  const Words show{built("threadvitals"), "show", saved};
  CHECK(run(show + Words{"--format", "json"}).out == json);
  CHECK(run(show + Words{"--check"}).status == 3);
  CHECK_FALSE(holds(run(show + Words{"--all"}).out, "::hold("));
  CHECK(holds(run(show + Words{"--debug-dir", empty.path()}).err, "--debug-dir named no frame"));
  CHECK(run(show + Words{"--debug-dir", symbols}).err == "");
  CHECK(run({built("threadvitals"), "show", folder.path() / "dump.txt", "--format=json"}).out == json);
  const std::string named = run(show + Words{"--debug-dir", symbols, "--lines", "--all"}).out;
  CHECK(holds(named, "::hold("));
  CHECK(holds(named, "wait_kinds.cpp:"));
  CHECK(holds(named, "g_written"));
  CHECK(run({"sh", "-c", R"(cat "$1" | "$0" show - --format json)", built("threadvitals"), saved}).out ==
        json);
}

TEST_CASE("show takes what dump printed of several samples and processes") {
  const Staged first({built("restless"), "crowd", "3", "0"}), second({built("shapes_optimised")});
  const std::string other = std::to_string(second.pid());
  const std::string json =
      run(dump_of(first.pid()) + Words{other, "--count=2", "--interval=1ms", "--format=json"}).out;
  const ScratchFolder folder;
  const std::string saved = folder.path() / "dumps.json";
  std::ofstream(saved) << json;

  const Words show{built("threadvitals"), "show", saved};
  CHECK(run(show + Words{"--format=json"}).out == json);
  CHECK(occurrences(run(show).out, ": 2 dumps over ") == 2);
  CHECK(occurrences(run(show + Words{"--thread", other, "--format=json"}).out, "\n") == 2);
  std::ofstream(saved) << json.substr(0, json.size() - 10);
  CHECK(holds(run(show).err, "dumps.json, document 4: it is not JSON"));
}

TEST_CASE("a user needs no privilege for a process of their own, even one whose program is deleted") {
  const PublicFolder folder;
  const std::string program = folder.copy_of("shapes_optimised");
  const Staged target(unprivileged() + Words{program, "running"});
  fs::remove(program);
  const Outcome outcome = run(
      unprivileged() + Words{folder.copy_of("threadvitals"), "dump", "--all", std::to_string(target.pid())});
  CHECK_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(holds(outcome.out, "shapes::plain()"));
  CHECK(holds(outcome.out, "shapes::compute()"));
}

TEST_CASE("without privilege, a deleted library still has its exported names") {
  const PublicFolder folder;
  const std::string library = folder.copy_of("libplugin_first.so");
  const Staged target(unprivileged() + Words{folder.copy_of("restless"), "plugin", library});
  fs::remove(library);
  const Outcome outcome = run(
      unprivileged() + Words{folder.copy_of("threadvitals"), "dump", "--all", std::to_string(target.pid())});
  CHECK(holds(outcome.out, "plugin_wait"));
  CHECK(holds(outcome.out, "restless::in_plugin()"));
  CHECK(holds(outcome.out, "libplugin_first.so was deleted or replaced"));
}

TEST_CASE("another user's process is listed, with how to get its stacks") {
  if (!available(::geteuid() == 0, "only root can run as two users")) return;
  const PublicFolder folder;
  const Staged target({built("restless"), "crowd", "1", "0"});
  const Words dump{folder.copy_of("threadvitals"), "dump", "--all", std::to_string(target.pid())};
  const Outcome outcome = run(unprivileged() + dump);
  CHECK(outcome.status == 1);
  CHECK(holds(outcome.out, "idle"));
  CHECK_MESSAGE(holds(outcome.err, "permission denied. It runs as root and you are nobody."), outcome.err);
  CHECK(holds(outcome.err, "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"));
  CHECK(holds(outcome.out, "not checked for deadlock"));
  const Words show{"sh", "-c", R"("$@" --format json | "$0" show - --check)", built("threadvitals")};
  const Outcome shown = run(show + unprivileged() + dump);
  CHECK(shown.status == 1);
  CHECK(holds(shown.err, "cannot check a dump"));

  // A container may withhold these even from root.
  const std::string capabilities = "+sys_ptrace,+dac_read_search";
  const Words granted = unprivileged() + Words{"--inh-caps", capabilities, "--ambient-caps", capabilities};
  if (!available(run(granted + Words{"true"}).status == 0, "the capabilities cannot be granted here")) return;
  CHECK(holds(run(granted + dump).out, "restless::idle()"));
}

TEST_CASE("an agent that is killed in the middle of a dump leaves the target running, with all its signals") {
  Staged target({built("restless"), "signals"});
  const proc::TaskFolder tasks(target.pid());
  const int runner = threads_of(target.pid()).back();
  for (int round = 0; round < 5; ++round) {
    Child agent(dump_of(target.pid()) + Words{"--thorough", "--count", "1000000", "--interval", "0"});
    // Freezes the agent again and again, until it is caught holding the thread.
    REQUIRE(eventually([&] {
      ::kill(agent.pid(), SIGCONT);
      for (int look = 0; look < 200 && tasks.status(runner).value().tracer == 0;) ++look;
      ::kill(agent.pid(), SIGSTOP);
      REQUIRE(
          eventually([&] { return proc::TaskFolder(agent.pid()).stat(agent.pid()).value().state == 'T'; }));
      return tasks.stat(runner).value().state == 't';
    }));
    ::kill(agent.pid(), SIGKILL);
    CHECK(agent.finish().status == 128 + SIGKILL);
    CHECK(tasks.status(runner).value().tracer == 0);
    CHECK(eventually([&] { return tasks.stat(runner).value().state == 'R'; }));
  }
  CHECK(target.finish().out == "0\n");
}

TEST_CASE("Ctrl-Z never leaves a thread of the target stopped") {
  Staged target({built("restless"), "signals"});
  const proc::TaskFolder tasks(target.pid());
  const int runner = threads_of(target.pid()).back();
  // The kernel drops a stop signal unless a shell could continue the job.
  Child shell(Words{"bash", "-c", R"(set -m; "$@" & set +m; echo $!; read -r done; kill -KILL $!)", "bash"} +
              dump_of(target.pid()) + Words{"--thorough", "--count", "1000000", "--interval", "0"});
  const pid_t agent = std::stoi(shell.read_line());
  for (int round = 0; round < 50; ++round) {
    for (int look = 0; look < 2000 && tasks.status(runner).value().tracer == 0;) ++look;
    ::kill(agent, SIGTSTP);
    REQUIRE(eventually([&] { return proc::TaskFolder(agent).stat(agent).value().state == 'T'; }));
    // A tracer that has been joined may take a moment more to leave the kernel.
    REQUIRE(eventually([&] { return tasks.status(runner).value().tracer == 0; }));
    ::kill(agent, SIGCONT);
  }
  shell.finish();
}

}  // namespace
}  // namespace threadvitals::test
