// Finding the files that a core names, and core files that are cut short, packed, or something else.
#include <doctest/doctest.h>
#include <elf.h>

#include <cstring>
#include <fstream>

#include "support/sanitized.hpp"
#include "system/cores.hpp"

namespace threadvitals::test {
namespace {

namespace fs = std::filesystem;

void write_file(const fs::path& path, const std::string& contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

bool names_its_frames(const Words& arguments) {
  const model::Dump dump = parsed_dump(arguments);
  return std::ranges::all_of(dump.snapshot.threads, &model::Thread::stack_complete) &&
         std::ranges::any_of(dump.snapshot.threads,
                             [](auto& thread) { return has_frame(thread, "parse_order"); });
}

void check_search(const std::string& core, const fs::path& installed, const std::string& original) {
  INFO(core);
  const ScratchFolder elsewhere;
  const Outcome missing = agent_dump({"--core", core, "--check"});
  CHECK(missing.status == 1);
  CHECK_HAS(missing.out, installed.string() + " does not match the core file, and is not used");
  CHECK_HAS(missing.out, "Give a copy with --executable");
  CHECK_FALSE(has(missing.out, "hang::"));
  CHECK_HAS(agent_dump({"--core", core, "--format=folded"}).err, "does not match");
  CHECK_HAS(agent_dump({"--core", core, "--executable", built("ailing")}).out,
            built("ailing") + " does not match");

  const fs::path renamed = elsewhere.path() / "renamed";
  fs::copy_file(original, renamed);
  CHECK(names_its_frames({"--core", core, "--executable", renamed}));
  CHECK(names_its_frames({"--core", core, "--debug-dir", elsewhere.path()}));
  const fs::path in_root = elsewhere.path() / installed.relative_path();
  fs::create_directories(in_root.parent_path());
  fs::rename(renamed, in_root);
  CHECK(names_its_frames({"--core", core, "--sysroot", elsewhere.path()}));
}

TEST_CASE("a program that was replaced is never used, and a copy of the right one is") {
  for (const std::string name : {"crashing", "crashing_without_id"}) {
    INFO(name);
    const ScratchFolder folder;
    const fs::path installed = folder.path() / "a service";
    fs::copy_file(built(name), installed);
    Crashing program("lock", installed);
    program.await_lock_wait();
    Words cores{program.gcore()};
    CHECK(names_its_frames({"--core", cores[0]}));
    program.await_lock_wait();
    fs::remove(installed);
    fs::copy_file(built("hangs"), installed);
    if (kernel_writes_cores()) cores.push_back(program.abort());
    for (const std::string& core : cores) check_search(core, installed, built(name));
  }
}

TEST_CASE("--executable names the frames of a stripped program, and a debug file is not taken for code") {
  const ScratchFolder folder;
  const fs::path stripped = folder.path() / "stripped", debug = folder.path() / "debug";
  REQUIRE(run({"strip", "-o", stripped, built("crashing")}).status == 0);
  REQUIRE(run({"objcopy", "--only-keep-debug", built("crashing"), debug}).status == 0);
  const Crashing program("lock", stripped);
  program.await_lock_wait();
  const std::string core = program.gcore();
  CHECK_FALSE(names_its_frames({"--core", core}));
  CHECK(names_its_frames({"--core", core, "--executable", built("crashing")}));
  CHECK(names_its_frames({"--core", core, "--executable", debug}));
  CHECK_HAS(agent_dump({"--core", core, "--executable", built("crashing"), "--lines"}).out, "crashing.c:");
}

TEST_CASE("a truncated core gives what it has, and passes no check") {
  if (!kernel_writes_cores()) return;
  Crashing program("fault");
  const std::string core = program.core_at_its_end();
  const auto whole = fs::file_size(core);
  int with_the_crash = 0;
  for (auto size = whole - 1; size > whole / 8; size -= whole / 24) {
    fs::resize_file(core, size);
    const Outcome outcome = agent_dump({"--core", core, "--check"});
    CHECK_MESSAGE(outcome.status == 1, outcome.err);
    CHECK_HAS(outcome.err, "the core file is truncated");
    CHECK_HAS(outcome.out, "it has " + std::to_string(size) + " of ");
    CHECK_HAS(outcome.out, "SIGSEGV at address 0x10");
    with_the_crash += has(outcome.out, "in parse_order") && has(outcome.out, "serve") ? 1 : 0;
  }
  CHECK(with_the_crash > 1);
  for (const int size : {100, 20}) {
    fs::resize_file(core, size);
    CHECK_HAS(agent_dump({"--core", core, "--check"}).err, "is cut short");
  }
}

TEST_CASE("a deadlock is still found in a truncated core that holds its locks" * doctest::skip(sanitized)) {
  if (!kernel_writes_cores()) return;
  Dumpable program({built("hangs"), "mutex", "alone"});
  REQUIRE(eventually([&] { return agent_dump({program.id(), "--check"}).status == 3; }));
  const std::string core = program.abort();
  fs::resize_file(core, fs::file_size(core) * 4 / 5);
  CHECK(agent_dump({"--core", core, "--check"}).status == 3);
}

TEST_CASE("a core with its count of segments in a section header reads the same, at any size") {
  const Crashing program("lock");
  program.await_lock_wait();
  const std::string core = program.gcore();
  std::string contents = whole_file(core);
  Elf64_Ehdr header{};
  std::memcpy(&header, contents.data(), sizeof header);
  const Elf64_Shdr section{.sh_info = header.e_phnum};
  header.e_phnum = PN_XNUM;
  std::memcpy(contents.data(), &header, sizeof header);
  std::memcpy(contents.data() + header.e_shoff, &section, sizeof section);
  write_file(core, contents);
  // A hole, which no reader that loads the whole file would get through.
  fs::resize_file(core, std::uintmax_t{64} << 30);
  CHECK(names_its_frames({"--core", core}));
  const Outcome shown = run({built("threadvitals"), "show", core});
  CHECK(shown.status == 1);
  CHECK_HAS(shown.err, "threadvitals dump --core");
}

TEST_CASE("a file that is no core gets a message that says what to do") {
  const ScratchFolder folder;
  const std::string path = folder.path() / "given";
  const auto refusal = [&](const std::string& file) {
    const Outcome outcome = agent_dump({"--core", file});
    CHECK(outcome.status == 1);
    CHECK(outcome.out.empty());
    return outcome.err;
  };
  const auto refusal_of = [&](const std::string& contents) {
    write_file(path, contents);
    return refusal(path);
  };
  CHECK_HAS(refusal(path), "No such file");
  CHECK_HAS(refusal(folder.path()), "is a folder");
  CHECK_HAS(refusal("-"), "Save it to a file first");
  CHECK_HAS(refusal(built("crashing")), "with --executable");
  CHECK_HAS(refusal_of(""), "is empty");
  CHECK_HAS(refusal_of("some text"), "gcore PID");
  CHECK_HAS(refusal_of(R"({"schemaVersion":1})"), "threadvitals show");
  CHECK_HAS(refusal_of("ProblemType: Crash\n"), "apport-unpack");

  const Crashing program("lock");
  const std::string core = program.gcore();
  for (const std::string packer : {"gzip", "lz4", "xz", "zstd"}) {
    CHECK_HAS(refusal_of(run({packer, "-c", built("crashing")}).out), packer + " -dc ");
    CHECK_HAS(run({built("threadvitals"), "show", path}).err, packer + " -dc ");
  }
  const std::string whole = whole_file(core);
  CHECK_HAS(refusal_of(whole.substr(0, whole.size() / 2)), "gcore writes last");
  CHECK_HAS(refusal_of(std::string(whole).replace(EI_CLASS, 1, 1, ELFCLASS32)), "32-bit");
  CHECK_HAS(refusal_of(std::string(whole).replace(18, 1, 1, static_cast<char>(EM_AARCH64))), "AArch64");
  CHECK_HAS(run({"sh", "-c", R"(cat "$1" /dev/zero | "$0" show -)", built("threadvitals"), core}).err,
            "dump --core");
  write_file(path, "#!/bin/sh");
  CHECK_HAS(agent_dump({"--core", core, "--executable", path}).err, "cannot be read as a 64-bit program");
}

TEST_CASE("--core with what only a live process has is wrong usage") {
  for (const Words& more : std::vector<Words>{{"999999999"},
                                              {"--name", "no-such-program-here"},
                                              {"--pid-file", "/nonexistent"},
                                              {"--children"},
                                              {"--count", "2"},
                                              {"--interval", "1s"},
                                              {"--thorough"},
                                              {"--stall.after", "1s"},
                                              {"--core", "second"},
                                              {"--sysroot", "/nonexistent"}}) {
    CHECK_MESSAGE(agent_dump(Words{"--core", "core"} + more).status == 2, more.front());
  }
  CHECK(agent_dump({"--core", ""}).status == 2);
  CHECK(agent_dump({"999999999", "--executable", built("crashing")}).status == 2);
  CHECK(agent_dump({"999999999", "--sysroot", "/"}).status == 2);
}

}  // namespace
}  // namespace threadvitals::test
