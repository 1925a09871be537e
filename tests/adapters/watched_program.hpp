#pragma once

#include <doctest/doctest.h>

#include <algorithm>

#include "support/contains.hpp"
#include "support/eventually.hpp"
#include "support/scrape.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {

inline std::size_t times_in(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// A running program with a Monitor, on a free port and with a folder of its own.
class WatchedProgram {
 public:
  explicit WatchedProgram(const std::vector<std::string>& command)
      : process(command, {"THREADVITALS_LISTEN=127.0.0.1:0",
                          "THREADVITALS_DUMP_DIRECTORY=" + folder.path().string()}) {
    std::string log;
    const auto start = [&] { return log.find("http://"); };
    const auto end = [&] { return log.find('\n', start()); };
    REQUIRE_MESSAGE(eventually([&] { return log = process.errors(), end() != std::string::npos; }), log);
    url_ = log.substr(start(), end() - start());
  }

  std::string get(const std::string& path) const { return fetch(url_ + path).body; }

  /// Waits until every one of these metrics of the pool "orders" has its value in the same scrape.
  void check_comes_to(const std::vector<std::pair<std::string, double>>& wanted) const {
    std::string metrics;
    const auto value = [&](const std::string& name) { return value_in(metrics, name, {"pool=\"orders\""}); };
    static_cast<void>(eventually([&] {
      metrics = get("/metrics");
      return std::all_of(wanted.begin(), wanted.end(),
                         [&](auto& one) { return value(one.first) == one.second; });
    }));
    for (const auto& one : wanted) CHECK_MESSAGE(value(one.first) == one.second, one.first);
  }

  /// Waits for an incident of this kind whose finding blames reserve_stock, with this many threads in that
  /// function, each running a task with this label.
  void check_incident(const std::string& kind, std::size_t threads, const std::string& label) const {
    std::string list;
    const std::string mark = "\"kind\":\"" + kind + '"';
    REQUIRE_MESSAGE(eventually([&] { return has(list = get("/incidents"), mark); }), list);
    const auto entry = list.rfind('{', list.find(mark));
    const auto id = list.find("\"id\":\"", entry) + 6;
    const std::string path = "/incidents/" + list.substr(id, list.find('"', id) - id);
    CHECK_HAS(list.substr(entry, list.find('}', entry) - entry), "reserve_stock");
    std::string dump = get(path + "?format=json");
    dump = dump.substr(0, dump.find("\"leadUp\":"));
    const std::string stacks = dump.substr(dump.rfind("\"threads\":["));
    CHECK_MESSAGE(times_in(stacks, "\"methodName\":\"reserve_stock") == threads, get(path + "?format=text"));
    CHECK(times_in(stacks, "\"task\":\"" + label + '"') == threads);
  }

  /// Presses Enter, and returns the rest of its output.
  std::string finish() {
    process.write_line("");
    const Outcome outcome = process.finish();
    CHECK_MESSAGE(outcome.status == 0, outcome.err);
    return outcome.out;
  }

  ScratchFolder folder;
  Child process;

 private:
  std::string url_;
};

/// An example that does 20,000 tasks, and then blocks its four workers with one more task queued.
inline std::string check_backlog_example(const std::string& name) {
  WatchedProgram example({built("example_" + name)});
  example.check_comes_to({{"pool_tasks_submitted_total", 20'005},
                          {"pool_tasks_completed_total", 20'000},
                          {"pool_task_run_seconds_count", 20'000},
                          {"pool_threads", 4},
                          {"pool_active_threads", 4},
                          {"pool_queued_tasks", 1}});
  example.check_incident("exhaustion", 4, "check out");
  return example.finish();
}

}  // namespace threadvitals::test
