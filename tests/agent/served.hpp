#pragma once

#include <doctest/doctest.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "support/contains.hpp"
#include "support/eventually.hpp"
#include "support/scrape.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// targets/service.cpp, running.
class Service : public Child {
 public:
  explicit Service(const Words& command = {built("agent_service")}) : Child(command) { read_line(); }

  std::string id() const { return std::to_string(pid()); }
  std::string order(std::string_view line) {
    write_line(line);
    return read_line();
  }
};

/// A copy of the service under a name that no other process has, longer than the kernel's 15 bytes.
struct UniqueProgram {
  UniqueProgram() { std::filesystem::copy_file(built("agent_service"), path); }

  ScratchFolder folder;
  std::string name = folder.path().filename().string().substr(sizeof "threadvitals-test") + "-unique-service";
  std::string path = folder.path() / name;
};

/// `threadvitals serve` or `run`, on a free port.
class Served {
 public:
  /// `launcher` is the command line up to and with the agent.
  Served(const std::string& subcommand, const Words& arguments,
         const Words& launcher = {built("threadvitals")})
      : agent(launcher +
              Words{subcommand, "--web.listen-address=127.0.0.1:0", "--dump.directory", folder.path()} +
              arguments) {
    std::filesystem::permissions(folder.path(), std::filesystem::perms::all);
    REQUIRE(eventually(
        [&] { return has(agent.errors(), "serving http") || has(agent.errors(), "threadvitals: cannot"); }));
    const std::string log = agent.errors();
    REQUIRE_MESSAGE(has(log, "serving http"), log);
    const auto start = log.find("http", log.find("serving http"));
    url = log.substr(start, log.find_first_of("\"\n", start) - start);
  }

  Reply get(const std::string& path) const { return fetch(url + path); }

  double metric(const std::string& name, const Words& labels = {}) const {
    return value_in(get("/metrics").body, name, labels);
  }

  bool comes_to(double value, const std::string& name, const Words& labels = {}) const {
    return eventually([&] { return metric(name, labels) == value; });
  }

  bool logs(const std::string& text) const {
    return eventually([&] { return has(agent.errors(), text); });
  }

  /// Waits for an incident of that kind, and returns its address.
  std::string incident(const std::string& kind) const;

  ScratchFolder folder;
  Child agent;
  std::string url;
};

inline std::string process_label(const std::string& name) { return "process=\"" + name + '"'; }

}  // namespace threadvitals::test
