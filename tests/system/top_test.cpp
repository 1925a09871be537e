// `threadvitals top`, into a pipe and in a real terminal.
#include <doctest/doctest.h>

#include <fstream>

#include "support/whole_file.hpp"
#include "system/hang.hpp"
#include "system/tmux.hpp"

namespace threadvitals::test {
namespace {

bool matches(const std::string& text, const char* pattern) {
  return std::regex_search(text, std::regex(pattern));
}

std::string once_it_matches(const Words& arguments, const char* pattern) {
  Outcome outcome;
  const bool matched = eventually([&] {
    return matches((outcome = run(Words{built("threadvitals"), "top"} + arguments + soon)).out, pattern);
  });
  REQUIRE_MESSAGE(matched, outcome.out, outcome.err);
  CHECK(outcome.status == 0);
  return outcome.out;
}

std::string top_line_for(const std::string& target) {
  return '\'' + built("threadvitals") + "' top --interval 250ms --stall.after 1s " + target;
}

/// The shell's one child.
pid_t job_in(const Tmux& tmux) {
  const std::string shell = std::to_string(std::stoi(tmux.value("#{pane_pid}")));
  return std::stoi(whole_file("/proc/" + shell + "/task/" + shell + "/children"));
}

void check_put_back(const Tmux& tmux, int status) {
  CHECK(eventually(
      [&] { return tmux.value("#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}") == "010\n"; }));
  tmux.screen_with("status " + std::to_string(status) + ", same modes");
}

/// In a subshell, since an interactive one would itself put the modes back after a signal.
std::string with_verdict(const std::string& command) {
  return "clear; (trap : INT QUIT; ulimit -c 0; m=$(stty -g); " + command +
         "; s=$?; [ \"$m\" = \"$(stty -g)\" ] && echo \"status $s, same modes\"; read)";
}

TEST_CASE("top prints one plain screen into a pipe: findings, then pools, then groups") {
  const Hanging convoy({{built("hangs"), "convoy"}});
  const std::string text = once_it_matches({convoy.id()}, R"(\nFindings\n  stall: 12 threads \(worker\))");
  CHECK(text.starts_with("hangs (pid " + convoy.id() + "): 35 threads, "));
  CHECK_MESSAGE(matches(text, R"(\n  worker +12 +0 +0 +12 +0 +0  hang::handle_request \(g_db, [\d.]+ s\)\n)"),
                text);
  CHECK_MESSAGE(matches(text, R"(\n  idle +20 +0 +0 +0 +20 +0  wait_for_work \(condition[,)])"), text);
  CHECK(text.find("\n  worker ") < text.find("\n  idle "));
  CHECK_FALSE(has(text, "\x1b"));

  Service service;
  service.order("exhaust");
  once_it_matches({service.id(), "--once"},
                  R"(\n  exhaustion: [^]*\n  orders +2/2 +1/1 .* price cart\n\n  GROUP.*\n  orders +2 )");

  const Hanging parent({{built("hangs"), "shared"}});
  once_it_matches({"--children", parent.id(), "--group", "idle-1.*=teens"},
                  R"(^2 processes: [^]*\n  deadlock: In [^]* PID  GROUP[^]* teens +11 )");
}

TEST_CASE("top measures each group's CPU, and never stops a thread to see it") {
  const Hanging target({{built("hangs"), "spin"}});
  once_it_matches({target.id()}, R"(\n  parser +1 +([1-9]\d?|100) +1 +0 +0 +0 )");

  // Without perf, a dump has to stop a thread that computes, and each stop counts as a sleep.
  std::string status;
  for (const auto& task : std::filesystem::directory_iterator("/proc/" + target.id() + "/task")) {
    if (whole_file(task.path() / "comm") == "parser\n") status = task.path() / "status";
  }
  const auto sleeps = [&] {
    return kinds_matching(whole_file(status), R"(\nvoluntary_ctxt_switches:\s+(\d+))");
  };
  const Words without_perf{built("confined"), "refuse", built("threadvitals")};
  const auto before = sleeps();
  CHECK(matches(run(without_perf + Words{"top", target.id()}).out, R"(\n  parser .*  running\n)"));
  CHECK(sleeps() == before);
  CHECK(eventually([&] { return run(without_perf + Words{"dump", target.id()}), sleeps() != before; }));
}

TEST_CASE("top refuses what it cannot show") {
  const auto refusal = [](const Words& arguments) {
    return run(Words{built("threadvitals"), "top"} + arguments);
  };
  CHECK(refusal({}).status == 2);
  CHECK_HAS(refusal({"2147483647", "--interval", "0"}).err, "250ms");
  const Outcome absent = refusal({"2147483647"});
  CHECK(absent.status == 1);
  CHECK_HAS(absent.err, "no such process");
}

TEST_CASE("in a terminal, top opens a group's stacks, follows a resize, and outlives its target") {
  std::optional<Hanging> convoy(Hang{{built("hangs"), "convoy"}});
  const Tmux tmux;
  tmux.type(with_verdict("COLUMNS=70 " + top_line_for(convoy->id() + " --group 'idle-.*=workless'")));
  tmux.screen_with("  stall: 12 threads (worker)", "\n> worker ", "q quit");
  CHECK(eventually([&] { return has(tmux.command({"capture-pane", "-pe"}), "\x1b[31m"); }));

  tmux.press({"Enter"});
  tmux.screen_with("worker: 12 threads of pid", "12 threads BLOCKED (mutex)", "handle_request()",
                   "refresh_cache()");
  tmux.press({"Escape"});
  tmux.screen_with("\n> worker ");
  tmux.press({"End", "Up", "Up"});
  tmux.screen_with("\n> workless ");
  tmux.press({"Enter"});
  tmux.screen_with("workless: 20 threads of pid", "wait_for_work()");
  tmux.press({"d"});
  tmux.screen_with("\nSummary\n");
  tmux.press({"d", "p"});
  tmux.screen_with("UTC, paused", "\n> workless ");

  // While it is paused, only the resize can have it drawn again.
  tmux.command({"resize-window", "-x", "3", "-y", "2"});
  tmux.command({"resize-window", "-x", "50", "-y", "10"});
  tmux.screen_with("UTC, paused\n", "\n> workless ", "  stall: 12 threads", "..\n\n");
  tmux.command({"resize-window", "-x", "130", "-y", "30"});
  tmux.screen_with("35 threads", "hang::handle_request (g_db, ", "wait_for_work (condition");

  const std::string exited = "hangs (pid " + convoy->id() + ") has exited.";
  convoy.reset();
  tmux.press({"p"});
  tmux.screen_with(exited, "What follows is the last reading", "\n  worker ");
  tmux.press({"q"});
  check_put_back(tmux, 0);
}

TEST_CASE("top follows a restart, and shows odd names as text, in line, and without colour under NO_COLOR") {
  const ScratchFolder folder;
  const auto start = [&](std::optional<Service>& service) {
    service.emplace();
    std::ofstream(folder.path() / "pid") << service->id();
  };
  std::optional<Service> service;
  start(service);
  service->order("exhaust an oddly named pool");
  const Tmux tmux;
  tmux.type("NO_COLOR=1 TERM=newer-than-the-server " +
            top_line_for("--pid-file " + (folder.path() / "pid").string()));
  service->order("take an odd name");
  const std::string screen = tmux.screen_when([](const std::string& text) {
    // The two Chinese characters take four columns, so both counts end where the heading does.
    return has(text, "\n  GROUP         THREADS") && has(text, "\n  \\x1b[2J\\n订单       1 ") &&
           has(text, "q quit");
  });
  CHECK_HAS(screen, R"("订单"\\n<b>)");
  CHECK_FALSE(matches(tmux.command({"capture-pane", "-pe"}), "\x1b\\[(\\d+;)*3[0-7]m"));

  start(service);
  tmux.screen_with("agent_service (pid " + service->id() + "): 1 thread", "Findings: none");
}

TEST_CASE("top puts the terminal back however it ends, and while it is suspended") {
  const Hanging target({{built("hangs"), "idle", "alone"}});
  const Tmux tmux;
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGSEGV}) {
    INFO(signal);
    tmux.type(with_verdict(top_line_for(target.id())));
    tmux.screen_with("q quit");
    const std::string subshell = std::to_string(job_in(tmux));
    if (signal == SIGINT) {
      tmux.press({"C-c"});
    } else {
      ::kill(
          std::stoi(whole_file(std::filesystem::path("/proc") / subshell / "task" / subshell / "children")),
          signal);
    }
    check_put_back(tmux, 128 + signal);
    tmux.type("");
    tmux.screen_with("ready>");
  }

  tmux.type(top_line_for(target.id()));
  tmux.screen_with("q quit");
  tmux.press({"C-z"});
  tmux.screen_with("Stopped");
  CHECK(tmux.value("#{alternate_on}#{cursor_flag}") == "01\n");
  tmux.type("clear; fg; echo left=$?");
  tmux.screen_with("q quit");
  tmux.press({"q"});
  tmux.screen_with("left=0");

  tmux.type("clear; TERM=dumb " + top_line_for(target.id()));
  tmux.screen_with("cannot show a live screen", "Findings: none");
  tmux.type("clear; '" + built("threadvitals") + "' dump --format pprof " + target.id() + "; echo left=$?");
  tmux.screen_with("pprof is binary", "left=2");
}

}  // namespace
}  // namespace threadvitals::test
