#pragma once

#include "monitor/monitored.hpp"
#include "observer/http/raw_client.hpp"

namespace threadvitals::test {

/// A process of targets/host.cpp.
struct Host {
  /// `launcher` goes before the program on its command line.
  explicit Host(std::vector<std::string> launcher = {}, std::vector<std::string> environment = {})
      : child(with(std::move(launcher), {built("monitor_host")}),
              with(std::move(environment), {"THREADVITALS_LISTEN=127.0.0.1:0", "THREADVITALS_MAX_DUMPS=3",
                                            "THREADVITALS_DUMP_DIRECTORY=" + folder.path().string()})) {}

  static std::vector<std::string> with(std::vector<std::string> words, const std::vector<std::string>& more) {
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  std::string ask(const std::string& command) {
    child.write_line(command);
    return child.read_line();
  }

  void start() { port = std::stoi(ask("start")); }

  /// The whole response; empty if the connection was dropped.
  std::string get(const std::string& path, const std::string& headers = "") const {
    return round_trip(port, last_request(path, headers));
  }

  bool lists_incident_of(const std::string& pool) const {
    return eventually([&] { return has(get("/incidents"), R"("pool":")" + pool + '"'); });
  }

  bool logs(const std::string& part) const {
    return eventually([&] { return has(child.errors(), part); });
  }

  void check_clean_end() {
    const Outcome outcome = child.finish();
    CHECK_MESSAGE(outcome.status == 0, outcome.err);
  }

  ScratchFolder folder;
  Child child;
  int port = 0;
};

/// One whose kernel gives the Monitor no descriptors of its own.
struct ConfinedHost : Host {
  ConfinedHost() : Host({built("confined"), "refuse"}) {}
};

}  // namespace threadvitals::test
