#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "support/contains.hpp"
#include "support/scrape.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {

inline std::string source_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(THREADVITALS_SOURCE_DIR "/" + path).rdbuf();
  return text.str();
}

/// The README's first block of code in that language.
inline std::string readme_block(const std::string& language) {
  const std::string readme = source_file("README.md");
  const auto fence = readme.find("```" + language + '\n');
  REQUIRE(fence != std::string::npos);
  const auto start = readme.find('\n', fence) + 1;
  return readme.substr(start, readme.find("```", start) - start);
}

inline void must_run(const std::vector<std::string>& command,
                     const std::vector<std::string>& environment = {}) {
  const Outcome outcome = run(command, environment);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.out, outcome.err);
}

/// Someone else's CMake project, with one program: build/app.
struct Consumer {
  std::string path(const std::string& name) const { return folder.path() / name; }

  void build(const std::string& source, const std::string& cmake_lines,
             const std::vector<std::string>& options) const {
    std::ofstream(path("main.cpp")) << source;
    std::ofstream(path("CMakeLists.txt"))
        << "cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\nadd_executable(app main.cpp)\n"
        << cmake_lines;
    std::vector<std::string> configure{"cmake", "-GNinja", "-S", path(""), "-B", path("build")};
    configure.insert(configure.end(), options.begin(), options.end());
    must_run(configure);
    must_run({"cmake", "--build", path("build"), "--parallel", "2", "--target", "app"});
  }

  void check_runs_as_the_readme_says(const std::string& program) const {
    Child app({program}, {"THREADVITALS_LISTEN=127.0.0.1:0", "THREADVITALS_DUMP_DIRECTORY=" + path("dumps")});
    CHECK(app.read_line() == "42");
    const std::string line = app.read_line();
    const std::string url = line.substr(line.find("http://"));
    CHECK_MESSAGE(value_in(fetch(url + "/metrics").body, "pool_tasks_completed_total", {"orders"}) == 1,
                  app.errors());
    CHECK_HAS(fetch(url + "/threaddump").body, "orders-1");
    CHECK(app.finish().status == 0);
  }

  ScratchFolder folder;
};

}  // namespace threadvitals::test
