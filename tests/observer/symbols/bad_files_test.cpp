// A target's files are damaged, or are not files at all.

#include <elf.h>
#include <sys/stat.h>

#include <fstream>
#include <random>

#include "observer/open_watch.hpp"
#include "observer/staged.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

TEST_CASE("a path that the target chooses is opened only if it is a regular file") {
  namespace fs = std::filesystem;
  const ScratchFolder folder;
  const fs::path program = folder.path() / "shop", debug_file = folder.path() / "shop.debug";
  std::ofstream(debug_file) << "no ELF";
  REQUIRE(run({"objcopy", "--strip-all", "--add-gnu-debuglink=" + debug_file.string(), built("restless"),
               program})
              .status == 0);
  const Staged target({program, "crowd", "1", "0"});
  fs::remove(debug_file);

  fs::path bait = debug_file;
  bool regular = false;
  const base::Descriptor terminal(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  SUBCASE("a regular file, to show that it is looked for there") {
    std::ofstream(debug_file) << "no ELF";
    regular = true;
  }
  SUBCASE("a FIFO") { REQUIRE(::mkfifo(debug_file.c_str(), 0600) == 0); }
  SUBCASE("a link to a device") {
    REQUIRE(::unlockpt(terminal.get()) == 0);
    fs::create_symlink(bait = ::ptsname(terminal.get()), debug_file);
  }
  SUBCASE("a link to one of the kernel's files") {
    fs::create_symlink(bait = base::path_of(target.pid(), "limits"), debug_file);
  }
  SUBCASE("a FIFO in the program's place") {
    fs::remove(program);
    REQUIRE(::mkfifo((bait = program).c_str(), 0600) == 0);
  }
  const OpenWatch watch;
  watch.add(bait);
  CHECK(thread_named(target.dump(), "idle").stack_complete);
  CHECK(watch.opened().empty() == !regular);
}

TEST_CASE("a program whose sections are cut off or garbled costs names, never the stacks") {
  const ScratchFolder folder;
  const auto program = folder.path() / "shop";
  std::filesystem::copy_file(built("restless"), program);
  const std::string whole = base::read_file(program).value();
  Elf64_Ehdr header{};
  whole.copy(reinterpret_cast<char*>(&header), sizeof header);
  // Only what is not loaded can be damaged in a program that is to run.
  std::size_t loaded = 0;
  for (int i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    whole.copy(reinterpret_cast<char*>(&segment), sizeof segment, header.e_phoff + i * sizeof segment);
    loaded = std::max<std::size_t>(loaded, segment.p_offset + segment.p_filesz);
  }

  const std::size_t frames = thread_named(Staged({program, "crowd", "1", "0"}).dump(), "idle").frames.size();
  std::mt19937 random(5);
  int nameless = 0;
  for (int round = 0; round < 40; ++round) {
    std::string bytes = whole;
    const std::size_t from = round % 2 == 0 ? header.e_shoff : loaded;
    for (int i = 0; i < 100; ++i)
      bytes[from + random() % (bytes.size() - from)] = static_cast<char>(random());
    if (round % 4 == 1) bytes.resize(loaded + random() % (bytes.size() - loaded));
    std::ofstream(program, std::ios::binary) << bytes;
    const model::Thread thread = thread_named(Staged({program, "crowd", "1", "0"}).dump(), "idle");
    REQUIRE(thread.stack_complete);
    REQUIRE(thread.frames.size() == frames);
    nameless += is_under(thread, "restless::idle()") ? 0 : 1;
  }
  CHECK(nameless >= 10);
}

TEST_CASE("a library that is emptied while it is loaded gives a marked stack") {
  const ScratchFolder folder;
  const auto library = folder.path() / "plugin.so";
  std::filesystem::copy_file(built("libplugin_first.so"), library);
  const Staged target({built("restless"), "plugin", library});
  // Its pages are then gone from memory too: whoever had mapped them would get SIGBUS.
  for (const std::size_t size : {4096, 100, 0}) {
    std::filesystem::resize_file(library, size);
    const model::Thread thread = target.dump().threads.at(0);
    INFO(stack_text(thread));
    CHECK(is_under(thread, "read"));
    CHECK_FALSE(thread.stack_complete);
    CHECK_FALSE(thread.stack_problem.empty());
  }
}

}  // namespace
}  // namespace threadvitals::test
