// Running programs that hang, and comparing what the agent says of them with the right result.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <list>
#include <regex>
#include <set>
#include <sstream>

#include "agent/served.hpp"
#include "support/requirement.hpp"

namespace threadvitals::test {

struct Hang {
  Words command;
  /// The kind of finding that it must raise; empty if it must raise none.
  std::string finding;
  /// What the first twelve lines of its dump must name.
  Words words;
  /// What it may raise besides.
  Words also_raises;
};

/// A program in a scratch folder of its own, which it may make files in.
struct Hanging {
  explicit Hanging(Hang given)
      : hang(std::move(given)), child(Words{"env", "--chdir", folder.path()} + hang.command) {}

  std::string id() const { return std::to_string(child.pid()); }

  Hang hang;
  ScratchFolder folder;
  Child child;
};

/// The lines that someone on call reads first: those above any pool or stack, twelve at most.
inline std::string opening_of(const std::string& dump) {
  std::istringstream lines(dump);
  std::string opening;
  int count = 0;
  for (std::string line; count < 12 && std::getline(lines, line);) {
    if (line.empty()) continue;
    if (count++ > 0 && !line.starts_with(' ') && line != "Findings" && line != "Summary" && line != "Notes")
      break;
    opening += line + '\n';
  }
  return opening;
}

/// Stalls come after a second, so that the tests need not wait ten.
inline const Words soon{"--stall.after", "1s"};

/// The agent, for `dump PID`, in a mount namespace where the scheduler seems to have erased these dates of
/// the threads of that process and of its children.
inline Words agent_without_dates(const std::string& dates = "exec_start|last_update_time") {
  const char* erase_them = R"(
    set -e
    mount -t tmpfs none /dev/shm
    for process in "$3" $(cat /proc/"$3"/task/*/children); do
      for thread in /proc/"$process"/task/*; do
        sed -E "/$0/s/[0-9]+/0/g" "$thread/sched" >"/dev/shm/${thread##*/}"
        mount --bind "/dev/shm/${thread##*/}" "$thread/sched"
      done
    done
    exec "$@")";
  return {"unshare", "--mount", "sh", "-c", erase_them, dates, built("threadvitals")};
}

inline bool has_mount_namespaces() {
  const Outcome trial = run({"unshare", "--mount", "mount", "-t", "tmpfs", "none", "/dev/shm"});
  return available(trial.status == 0, "no mount namespaces: " + trial.err);
}

inline void check_kinds(const Hang& hang, const std::set<std::string>& raised, const std::string& text) {
  for (const std::string& kind : raised) {
    CHECK_MESSAGE((kind == hang.finding || std::ranges::count(hang.also_raises, kind) > 0), kind,
                  " is wrong in:\n", text);
  }
}

inline std::set<std::string> kinds_matching(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), std::sregex_token_iterator()};
}

/// The greatest value of the members of that name in a JSON text; 0 if there is none.
inline double greatest(const std::string& member, const std::string& json) {
  double value = 0;
  for (const std::string& number : kinds_matching(json, '"' + member + R"re(":([\d.e+-]+))re"))
    value = std::max(value, std::stod(number));
  return value;
}

/// Starts them all, and checks the dump of each. `agent` is the command line up to and with the agent.
inline void check_dumps(const std::vector<Hang>& hangs, const Words& agent = {built("threadvitals")}) {
  std::list<Hanging> programs(hangs.begin(), hangs.end());
  for (const Hanging& program : programs) {
    const Hang& hang = program.hang;
    INFO(hang.command.back());
    std::string opening;
    std::set<std::string> raised;
    const auto is_right = [&] {
      const Outcome json = run(agent + Words{"dump", program.id(), "--format=json"} + soon);
      // A healthy program shows that it raises nothing only once it has waited long enough to.
      if (hang.finding.empty() && greatest("elapsedSeconds", json.out) < 4) return false;
      opening = opening_of(run(agent + Words{"dump", program.id()} + soon).out);
      raised = kinds_matching(opening, R"(\n  ([a-z_]+): )");
      return (hang.finding.empty() || raised.contains(hang.finding)) &&
             std::ranges::all_of(hang.words, [&](const std::string& word) { return has(opening, word); });
    };
    CHECK_MESSAGE(eventually(is_right), opening);
    check_kinds(hang, raised, opening);
    CHECK_HAS(opening, "\nSummary\n  ");
  }
}

/// Starts them all, each under its own `serve --children`, and checks the incidents that come unasked.
inline void check_incidents(const std::vector<Hang>& hangs) {
  std::list<Hanging> programs(hangs.begin(), hangs.end());
  std::list<Served> agents;
  for (const Hanging& program : programs)
    agents.emplace_back("serve", Words{"--children", program.id()} + soon);

  const auto kinds_in = [](const std::string& json) {
    return kinds_matching(json, R"re("kind":"([a-z_]+)")re");
  };
  auto agent = agents.begin();
  for (const Hanging& program : programs) {
    const Served& served = *agent++;
    INFO(program.hang.command.back());
    if (program.hang.finding.empty()) continue;
    CHECK_MESSAGE(
        eventually([&] { return kinds_in(served.get("/incidents").body).contains(program.hang.finding); }),
        served.agent.errors());
  }
  // By now the healthy ones have been watched for as long as the slowest of the others took to be found.
  agent = agents.begin();
  for (const Hanging& program : programs) {
    const Served& served = *agent++;
    INFO(program.hang.command.back());
    const std::string incidents = served.get("/incidents").body;
    // While a cycle is too young to be proven, it is a stall by the short limit of these tests.
    Hang hang = program.hang;
    const bool cannot_clear = hang.finding == "deadlock" || hang.finding == "starvation";
    if (cannot_clear) hang.also_raises.emplace_back("stall");
    check_kinds(hang, kinds_in(incidents), incidents);
    // The dump of a stall's incident may prove the deadlock before a scan has.
    if (cannot_clear) {
      CHECK(eventually([&] { return served.get("/health").status == 503; }));
    } else {
      CHECK(served.get("/health").status == 200);
    }
  }
}

}  // namespace threadvitals::test
