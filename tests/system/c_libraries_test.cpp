// Targets on other C libraries than this machine's, whose debug files it does not have.
//
// The glibc is 2.28. For another, set THREADVITALS_TEST_GLIBC to the folder that has its loader and
// libc.so.6.
#include <doctest/doctest.h>

#include <map>
#include <nlohmann/json.hpp>

#include "support/requirement.hpp"
#include "system/hang_cases.hpp"

namespace threadvitals::test {
namespace {

namespace fs = std::filesystem;

/// The programs that old_glibc.sh builds, bound to the glibc under test.
class OtherGlibc {
 public:
  bool is_available() const {
    return available(fs::exists(built_ / "bin/waits"), "glibc 2.28 is fetched with micromamba, by CTest");
  }

  std::string program(const std::string& name) const {
    const fs::path copy = folder_.path() / name;
    const Outcome patched =
        run({"patchelf", "--set-interpreter", libraries_ / "ld-linux-x86-64.so.2", "--force-rpath",
             "--set-rpath", libraries_, "--output", copy, built_ / "bin" / name});
    REQUIRE_MESSAGE(patched.status == 0, patched.err);
    return copy;
  }

  std::vector<Hang> hangs() const {
    std::vector<Hang> all = hangs_in(program("hangs"), true);
    const Words with_pools{"cross", "holding", "slow", "block"};
    std::erase_if(all,
                  [&](const Hang& hang) { return std::ranges::count(with_pools, hang.command.back()) > 0; });
    return all;
  }

  std::string libraries() const { return libraries_; }

 private:
  ScratchFolder folder_;
  fs::path built_ = THREADVITALS_OLD_GLIBC;
  const char* chosen_ = std::getenv("THREADVITALS_TEST_GLIBC");
  fs::path libraries_ = fs::weakly_canonical(chosen_ != nullptr ? chosen_ : built_ / "lib");
};

/// The dump of a program, once all its threads wait.
nlohmann::json dump_at_rest(const Child& program, std::size_t threads) {
  nlohmann::json dump;
  REQUIRE(eventually([&] {
    dump = nlohmann::json::parse(
        run({built("threadvitals"), "dump", std::to_string(program.pid()), "--format=json"}).out);
    return dump["threads"].size() >= threads &&
           std::ranges::all_of(dump["threads"], [](const nlohmann::json& thread) {
             return thread["kernelState"] == "S" && thread.contains("systemCall");
           });
  }));
  return dump;
}

/// By thread, all that is said of its wait but for addresses and ids.
std::map<std::string, std::string> waits_in(const nlohmann::json& dump) {
  std::map<std::string, std::string> waits;
  for (const nlohmann::json& thread : dump["threads"]) {
    const std::string lock = thread.value("lockName", "");
    waits[thread["threadId"] == dump["pid"] ? "main" : thread.value("threadName", "")] =
        thread.value("threadState", "") + ' ' + thread.value("waitKind", "") + ' ' +
        (lock.starts_with("0x") ? "" : lock) + ", owner " + thread.value("lockOwnerName", "") +
        (thread.value("stackComplete", true) ? "" : ", incomplete");
  }
  for (const nlohmann::json& finding : dump["findings"])
    waits["finding " + finding.value("kind", "")] = "raised";
  return waits;
}

TEST_CASE_FIXTURE(OtherGlibc, "each kind of wait is read as it is on this machine's glibc") {
  if (!is_available()) return;
  Child here({built("waits_named")});
  Child there({program("waits")});
  REQUIRE(here.read_line() == "ready");
  REQUIRE(there.read_line() == "ready");
  std::map<std::string, std::string> expected = waits_in(dump_at_rest(here, 21));
  const nlohmann::json dump = dump_at_rest(there, 21);
  CHECK_HAS(dump["modules"].dump(), libraries() + "/libc");
  CHECK(expected["joiner"] == "WAITING join , owner holder");
  CHECK(expected["finding abandoned_lock"] == "raised");
  std::map<std::string, std::string> found = waits_in(dump);
  // Whether the waits have lasted long enough for a stall depends on the machine's load.
  expected.erase("finding stall");
  for (const auto& entry : expected) CHECK_MESSAGE(found[entry.first] == entry.second, entry.first);
}

TEST_CASE_FIXTURE(OtherGlibc, "a dump names the cause of each hang, and raises nothing for the healthy") {
  if (is_available()) check_dumps(hangs());
}

TEST_CASE_FIXTURE(OtherGlibc, "each hang becomes an incident unasked, and the healthy have none") {
  if (is_available()) check_incidents(hangs());
}

void check_never_called_healthy(const Child& target, const std::string& reason) {
  INFO(reason);
  const std::string pid = std::to_string(target.pid());
  const Served served("serve", {pid});
  REQUIRE(served.comes_to(0, "locks_readable"));
  CHECK(served.metric("stacks_readable") == 1);
  CHECK_FALSE(has(served.get("/metrics").body, "threadvitals_deadlocked_threads"));
  CHECK(served.get("/health").status == 200);
  CHECK(eventually([&] { return has(served.get("/health").body, reason); }));

  const Outcome outcome = run({built("threadvitals"), "dump", pid, "--check"});
  CHECK(outcome.status == 1);
  CHECK_HAS(outcome.out, "not checked for deadlock");
  CHECK_HAS(outcome.err, reason);
}

TEST_CASE("where a runtime's own locks cannot be read, dump, --check, /health and the metrics all say so") {
  const std::string sources = THREADVITALS_SOURCE_DIR "/tests/system/targets/hangs/";
  const ScratchFolder folder;
  const std::string go_program = folder.path() / "crossed";
  const Outcome compiled = run({"go", "build", "-ldflags=-s", "-o", go_program, sources + "crossed.go"},
                               {"GOCACHE=" + (folder.path() / "cache").string()});
  REQUIRE_MESSAGE(compiled.status == 0, compiled.err);
  Child go({go_program});
  REQUIRE(go.read_line() == "crossed");
  check_never_called_healthy(go, "it is a Go program");

  Child java({"java", "-XX:-UsePerfData", sources + "Crossed.java"});
  REQUIRE(java.read_line() == "crossed");
  check_never_called_healthy(java, "it is a JVM");
}

}  // namespace
}  // namespace threadvitals::test
