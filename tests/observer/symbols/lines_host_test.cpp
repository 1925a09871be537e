// What a dump with lines does to the host that takes it.

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>

#include "observer/staged.hpp"
#include "support/contains.hpp"
#include "support/sanitized.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

std::string ask(Child& host, const std::string& order) {
  host.write_line(order);
  return host.read_line();
}

constexpr const char* a_host_line = "lines_host.cpp:";

TEST_CASE("reading lines runs no fork handler and sends no SIGCHLD") {
  Child host({built("lines_host")});
  CHECK_HAS(ask(host, "lines"), a_host_line);
  CHECK(ask(host, "disturbances") == "0");
}

// A sanitizer needs more address space than this leaves, and keeps freed memory.
long peak_kilobytes(pid_t process) {
  const std::string status = base::read_file(base::path_of(process, "status")).value();
  return std::stol(status.substr(status.find("VmHWM:") + 6));
}

TEST_CASE("reading lines takes next to none of the host's memory" * doctest::skip(sanitized)) {
  Child host({built("lines_host")});
  ask(host, "names");
  const long before = peak_kilobytes(host.pid());
  CHECK_HAS(ask(host, "lines"), a_host_line);
  CHECK(peak_kilobytes(host.pid()) - before < 2048);
}

TEST_CASE("a host with little address space left survives a request for lines" * doctest::skip(sanitized)) {
  for (const int megabytes : {1, 17, 19, 21}) {
    INFO(megabytes);
    const ScratchFolder folder;
    Child host({built("lines_host")},
               {"THREADVITALS_LISTEN=127.0.0.1:0", "THREADVITALS_DUMP_DIRECTORY=" + folder.path().string()});
    const std::string url = "http://127.0.0.1:" + ask(host, "serve") + "/threaddump?all=true";
    const auto get = [&](const std::string& query) {
      return run({"curl", "--disable", "--silent", "--noproxy", "*", "--max-time", "100", url + query}).out;
    };
    REQUIRE(has(get(""), "main"));
    ask(host, "leave " + std::to_string(megabytes));
    const std::string dump = get("&lines=true");
    if (megabytes >= 17) CHECK_HAS(dump, a_host_line);
    CHECK(host.finish().status == 0);
  }
}

TEST_CASE("under a seccomp filter a dump has names, and a note in place of lines") {
  Child host({built("lines_host")});
  std::string reason;
  SUBCASE("one that the host set, and that would kill it") {
    REQUIRE(ask(host, "kill-on-clone") == "1");
    reason = "seccomp";
  }
  SUBCASE("one that it inherited") {
    REQUIRE(ask(host, "restart-without-clone") == "1");
    reason = "permitted";
  }
  const std::string dump = ask(host, "lines");
  CHECK_HAS(dump, "dump_on_one_line");
  CHECK_HAS(dump, "Lines are missing for");
  CHECK_HAS(dump, reason);
  CHECK_FALSE(has(dump, a_host_line));
}

/// A copy of the library in a folder of its own, with no helper yet.
struct MovedLibrary {
  MovedLibrary() {
    for (const auto& file : std::filesystem::directory_iterator(original.parent_path())) {
      const std::string name = file.path().filename();
      if (name.starts_with("libthreadvitals.so.") && file.is_symlink()) {
        std::filesystem::copy_file(file, folder.path() / name);
      }
    }
  }

  /// Puts a shell script in the helper's place.
  void script(const std::string& body) const {
    std::ofstream(helper) << "#!/bin/sh\n" << body << '\n';
    std::filesystem::permissions(helper, std::filesystem::perms::owner_all);
  }

  ScratchFolder folder;
  std::filesystem::path original = THREADVITALS_HELPER;
  std::filesystem::path helper = folder.path() / original.filename();
};

TEST_CASE_FIXTURE(MovedLibrary, "the agent does not take the helper's supervisor for a child of the host") {
  script("exec /bin/sleep 1000");
  const Child host({built("lines_host")}, {"LD_LIBRARY_PATH=" + folder.path().string()});
  host.write_line("lines");
  const std::string id = std::to_string(host.pid());
  REQUIRE(eventually([&] { return child_of(host.pid()) != 0; }));
  const std::string supervisor = std::to_string(child_of(host.pid()));
  const std::string dump = run({built("threadvitals"), "dump", "--all", "--children", id}).out;
  CHECK_HAS(dump, "(pid " + id + ")");
  CHECK_FALSE(has(dump, "(pid " + supervisor + ") on "));
}

TEST_CASE_FIXTURE(MovedLibrary,
                  "the helper is found beside the library, or a note says what is wrong with it") {
  std::string expected;
  SUBCASE("sound") {
    std::filesystem::copy_file(original, helper);
    expected = a_host_line;
  }
  SUBCASE("missing") { expected = "shipped"; }
  SUBCASE("killed") {
    script("kill -KILL $$");
    expected = "killed,";
  }
  SUBCASE("failing, with none of the host's environment") {
    script("echo failed_with_${SECRET:-nothing} >&2; exit 1");
    expected = "failed_with_nothing";
  }
  SUBCASE("talking nonsense") {
    script(R"(printf '99999999999\0f\0')");
    expected = "Lines are missing for";
  }
  Child host({built("lines_host")}, {"LD_LIBRARY_PATH=" + folder.path().string(), "SECRET=it"});
  const std::string dump = ask(host, "lines");
  CHECK_HAS(dump, "dump_on_one_line");
  CHECK_HAS(dump, expected);
}

}  // namespace
}  // namespace threadvitals::test
