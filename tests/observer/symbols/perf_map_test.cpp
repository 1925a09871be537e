// The file in which a JIT compiler lists its code. tests/system has a real one.

#include "observer/symbols/perf_map.hpp"

#include <sys/stat.h>

#include <fstream>

#include "observer/source/live/live_process.hpp"
#include "observer/staged.hpp"
#include "support/contains.hpp"
#include "support/other_users.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

/// A process, and a perf map that the test writes for it.
struct MappedProcess {
  MappedProcess() { std::filesystem::remove(path); }
  ~MappedProcess() { ::unlink(path.c_str()); }

  void append(const std::string& text) const { std::ofstream(path, std::ios::app) << text; }

  /// The names of a stack with these addresses, each followed by '|'.
  std::string names_of(const Addresses& addresses) {
    model::Thread thread;
    for (const std::uint64_t address : addresses) thread.frames.push_back({.address = address});
    note = map.name_frames(std::array{&thread}, *live::opener(child.pid(), 0)()).value_or("");
    std::string names;
    for (const model::Frame& frame : thread.frames) names += frame.function + '|';
    return names;
  }

  Child child{{"cat"}};
  std::string path = "/tmp/perf-" + std::to_string(child.pid()) + ".map";
  symbols::PerfMap map;
  std::string note;
};

TEST_CASE("a perf map names what its lines cover, and a return address by its call") {
  MappedProcess process;
  CHECK(process.names_of({0x1000}) == "|");
  CHECK(process.note.empty());
  process.append(
      "1000 10 JS:*pay /srv/shop.js:3:1\n0x0000000000001010 0x10 second\n"
      "nonsense\n\n2000 0 empty\n3000 10\nffffffffffffff00 2000 wraps\n");
  CHECK(process.names_of({0x1010, 0x1010, 0x1020, 0x1021}) == "second|JS:*pay /srv/shop.js:3:1|second||");
  CHECK(process.names_of({0xfff, 0x2001, 0x3001, 0xffffffffffffff10}) == "||||");
  CHECK(process.note.empty());
}

TEST_CASE("a perf map is followed as it grows, and as it is written anew") {
  MappedProcess process;
  process.append("1000 100 old\n2000 100 kept\n1080 10 ne");
  CHECK(process.names_of({0x1001, 0x1081, 0x2001}) == "old|old|kept|");
  process.append("w\n");
  CHECK(process.names_of({0x1001, 0x1081, 0x2001}) == "|new|kept|");
  std::ofstream(process.path) << "1000 200 the same file, but longer than before\n";
  CHECK(process.names_of({0x1001, 0x2001}) == "the same file, but longer than before||");
  std::ofstream(process.path) << "2000 8 short\n";
  CHECK(process.names_of({0x1001, 0x2001}) == "|short|");
}

TEST_CASE("a perf map's long names are cut, and an endless line is passed over") {
  MappedProcess process;
  process.append("1000 10 " + std::string(5000, 'x') + '\n');
  process.append(std::string(65536, 'y') + "2000 10 inside a line\n3000 10 after\n");
  CHECK(process.names_of({0x1001, 0x2001, 0x3001}) == std::string(253, 'x') + "...||after|");
}

TEST_CASE("of a huge perf map the newest part is used, and a note says so") {
  MappedProcess process;
  process.append("1000 10 first\n");
  REQUIRE(process.names_of({0x1001}) == "first|");
  SUBCASE("a terabyte") { std::filesystem::resize_file(process.path, std::uint64_t{1} << 40); }
  SUBCASE("too many functions") {
    std::ofstream file(process.path, std::ios::app);
    for (int i = 0; i < 200'000; ++i) file << std::hex << 0x10000 + i << " 1 f\n";
  }
  process.append("\n2000 10 last\n");
  CHECK(process.names_of({0x2001}) == "last|");
  CHECK(process.note.empty());
  CHECK(process.names_of({0x1001}) == "|");
  CHECK_HAS(process.note, "only the newest part of " + process.path);
}

TEST_CASE("a perf map that may not be the process's own is refused, and a note says why") {
  MappedProcess process;
  const ScratchFolder folder;
  process.append("1000 10 planted\n");
  REQUIRE(process.names_of({0x1001}) == "planted|");
  std::string reason = "it is not a regular file";
  SUBCASE("a FIFO") {
    std::filesystem::remove(process.path);
    REQUIRE(::mkfifo(process.path.c_str(), 0600) == 0);
  }
  SUBCASE("a symbolic link") {
    std::filesystem::copy_file(process.path, folder.path() / "map");
    std::filesystem::remove(process.path);
    std::filesystem::create_symlink(folder.path() / "map", process.path);
  }
  SUBCASE("another user's") {
    if (!can_switch_users()) return;
    REQUIRE(::chown(process.path.c_str(), bob, bob) == 0);
    reason = "it belongs to user " + std::to_string(bob);
  }
  SUBCASE("an earlier process's") {
    std::filesystem::last_write_time(process.path,
                                     std::filesystem::last_write_time(process.path) - std::chrono::hours(1));
    reason = "it is older than the process";
  }
  CHECK(process.names_of({0x1001}) == "|");
  CHECK_HAS(process.note, process.path + " is not used: " + reason);
}

}  // namespace
}  // namespace threadvitals::test
