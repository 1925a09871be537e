// The ways in which programs link the libraries: from C++17, statically, and twice.
#include <doctest/doctest.h>

#include <fstream>
#include <sstream>

#include "agent/served.hpp"

namespace threadvitals::test {
namespace {

Outcome dump_of(const Child& child, const Words& options = {}) {
  return run(Words{built("threadvitals"), "dump", std::to_string(child.pid())} + options);
}

/// The lines with which the compiler refuses a program as C++17.
Words errors_as_cpp17(const std::string& program) {
  const ScratchFolder folder;
  std::ofstream(folder.path() / "main.cpp") << program;
  const std::string headers = THREADVITALS_SOURCE_DIR "/lib/include";
  std::istringstream output(
      run({COMPILER, "-std=c++17", "-fsyntax-only", "-I", headers, folder.path() / "main.cpp"}, {"LC_ALL=C"})
          .err);
  Words errors;
  for (std::string line; std::getline(output, line);) {
    if (has(line, "error: ")) errors.push_back(line);
  }
  return errors;
}

TEST_CASE("probes, adapters and Monitor work from C++17") {
  const Outcome outcome = run({built("linking_cpp17")});
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.out, "probe 2\nasio 3\ntbb 1\n");
  CHECK_HAS(outcome.out, "context req=7\nkinds 2\n");
  CHECK_HAS(outcome.out, "threadvitals_pool_tasks_completed_total");
}

TEST_CASE("probes and Monitor work with exceptions off") {
  CHECK(run({built("linking_no_exceptions")}).out == "42 completed 3 failed 2 deaths 1 status 200\n");
}

TEST_CASE("what needs C++20 says so in one error") {
  const auto check = [](const std::string& program) {
    const Words errors = errors_as_cpp17(program);
    REQUIRE_MESSAGE(errors.size() == 1, program);
    CHECK_MESSAGE(has(errors[0], "need C++20. Use -std=c++20"), errors[0]);
  };
  for (const std::string header :
       {"thread_pool", "executor_group", "transfer_queue", "task_options", "periodic", "adapters/httplib"}) {
    check("#include <threadvitals/" + header + ".hpp>\nthreadvitals::ThreadPool pool;\n");
  }
  check(
      "#include <threadvitals/threadvitals.hpp>\n"
      "threadvitals::ThreadPool pool;\nthreadvitals::TaskOptions options;\nthreadvitals::Periodic job;\n");
}

TEST_CASE("the agent sees the pools, stacks and deadlock of a fully static program") {
  Child program({built("linking_fully_static")});
  CHECK(program.read_line() == "deaths 1");
  const std::string id = std::to_string(program.pid());
  REQUIRE_FALSE(has(run({"cat", "/proc/" + id + "/maps"}).out, ".so"));

  Outcome dump;
  REQUIRE(eventually([&] { return (dump = dump_of(program, {"--check", "--all"})).status == 3; }));
  for (const char* part : {"deadlock", "stock", "prices", "lock_both", "reserve", "reprice", "legacy"}) {
    CHECK_HAS(dump.out, part);
  }
  CHECK_FALSE(has(dump.out, "copies"));

  const Served served("serve", {id});
  CHECK(served.comes_to(2, "pool_active_threads", {"pool=\"orders\""}));
  CHECK(served.comes_to(2, "deadlocked_threads"));
}

TEST_CASE("a Monitor sees the pools of a core that is linked statically") {
  Child program({built("linking_monitored")});
  CHECK_HAS(fetch("http://127.0.0.1:" + program.read_line() + "/metrics").body, "pool=\"of_the_program\"");
  for (const std::string& dump : {dump_of(program, {"--all"}).out, program.finish().out}) {
    CHECK_HAS(dump, "of_the_program");
    CHECK_FALSE(has(dump, "copies"));
  }
}

TEST_CASE("a dump says that it shows only one of two copies of core") {
  Child program({built("linking_monitored"), PLUGIN});
  program.read_line();
  for (const std::string& dump : {dump_of(program, {"--all"}).out, program.finish().out}) {
    CHECK(has(dump, "of_the_program") != has(dump, "of_the_plugin"));
    CHECK_HAS(dump, "has 2 copies of threadvitals' core");
  }
}

}  // namespace
}  // namespace threadvitals::test
