// Programs as Fedora and RHEL ship them: stripped, with the names of their other functions in .gnu_debugdata.

#include "observer/symbols/mini_debug_info.hpp"
#include "observer/staged.hpp"
#include "observer/symbols/resymbolize.hpp"
#include "support/contains.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

struct PackedProgram {
  PackedProgram() {
    shell("objcopy --only-keep-debug \"$1\" all && objcopy -S -K hidden_inner -K hidden_outer all names");
  }

  void shell(const std::string& script) const {
    const Outcome outcome =
        run({"sh", "-c", "cd \"$0\" && " + script, folder.path(), built("half_exported")});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  }

  /// The section is what `command` prints.
  void pack(const std::string& command) const {
    shell(command + " > section && objcopy --strip-all --add-section .gnu_debugdata=section \"$1\" shop");
  }

  ScratchFolder folder;
  std::string program = folder.path() / "shop";
};

/// The program's own frames up to `main`, with "?" for one that has no name.
std::string own_frames(const model::Snapshot& snapshot) {
  std::string text;
  for (const model::Frame& frame : snapshot.threads.at(0).frames) {
    if (snapshot.modules.at(frame.module.value()).name != "shop") continue;
    if (frame.function == "main") break;
    text += (frame.function.empty() ? "?" : frame.function) + ' ';
  }
  return text;
}

TEST_CASE("the names in .gnu_debugdata are merged with the exported ones") {
  const PackedProgram packed;
  packed.pack("xz -9 < names");
  REQUIRE_FALSE(has(run({"nm", packed.folder.path() / "names"}).out, "exported"));
  model::Snapshot snapshot = Staged({packed.program}).dump();
  CHECK(own_frames(snapshot) == "exported_inner hidden_inner exported_outer hidden_outer ");
  CHECK(snapshot.notes.empty());

  for (model::Frame& frame : snapshot.threads.at(0).frames) frame.function.clear();
  symbols::resymbolize(snapshot, {}, false);
  CHECK(own_frames(snapshot) == "exported_inner hidden_inner exported_outer hidden_outer ");
}

TEST_CASE("a .gnu_debugdata that cannot be used costs only its names, and a note says why") {
  const PackedProgram packed;
  std::string command, problem;
  SUBCASE("a bomb") {
    command = "head -c 70M /dev/zero | xz -0";
    problem = "is larger than";
  }
  SUBCASE("a bomb with the index of a small stream") {
    command = "(head -c 70M /dev/zero | xz -0; xz < names)";
    problem = "is damaged";
  }
  SUBCASE("a huge dictionary") {
    command = "xz --lzma2=dict=96MiB,mf=hc3 < names";
    problem = "needs a dictionary";
  }
  SUBCASE("cut off") {
    command = "xz < names | head -c 200";
    problem = "is damaged";
  }
  SUBCASE("no ELF file") {
    command = "echo text | xz";
    problem = "holds no 64-bit ELF file";
  }
  packed.pack(command);
  const model::Snapshot snapshot = Staged({packed.program}).dump();
  CHECK(own_frames(snapshot) == "exported_inner ? exported_outer ? ");
  REQUIRE(snapshot.notes.size() == 1);
  CHECK_HAS(snapshot.notes[0], packed.program + " has a .gnu_debugdata section that " + problem);
}

TEST_CASE("a .gnu_debugdata is unpacked once while it is in use") {
  const PackedProgram packed;
  packed.pack("xz < names");
  const auto binary = symbols::ElfFile::open(packed.program);
  symbols::MiniDebugInfo section;
  const auto first = section.open(binary.value());
  REQUIRE(first != nullptr);
  CHECK(section.open(*binary) == first);
}

}  // namespace
}  // namespace threadvitals::test
