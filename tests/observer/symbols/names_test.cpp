#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <thread>

#include "observer/staged.hpp"
#include "observer/symbols/resymbolize.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {
namespace {

namespace fs = std::filesystem;

void objcopy(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "objcopy");
  const Outcome outcome = run(arguments);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
}

/// shapes_optimised as a distribution ships it: stripped, with its debug file apart.
struct SplitProgram {
  SplitProgram() {
    fs::create_directory(elsewhere);
    objcopy({"--only-keep-debug", built("shapes_optimised"), debug_file});
    objcopy({"--strip-all", built("shapes_optimised"), program});
  }

  ScratchFolder folder;
  fs::path program = folder.path() / "shop";
  fs::path elsewhere = folder.path() / "symbols";
  fs::path debug_file = elsewhere / "any name.dbg";
};

snapshot::Request with_lines() {
  auto request = patient();
  request.lines = true;
  return request;
}

model::Frame plain_frame(const model::Snapshot& snapshot) {
  return callers_of_pause(snapshot, "plain").at(0);
}

std::string source_line(const model::Frame& frame) {
  std::ifstream source(fs::path(THREADVITALS_SOURCE_DIR) / "tests/observer/targets" /
                       fs::path(frame.file).filename());
  std::string line;
  for (int number = 0; number < frame.line; ++number) std::getline(source, line);
  return line;
}

void check_inlined_frames(const model::Snapshot& snapshot) {
  const model::Thread thread = thread_named(snapshot, "inlined");
  const auto inner = std::find_if(thread.frames.begin(), thread.frames.end(), [](const model::Frame& frame) {
    return holds(frame.function, "inner_inlined");
  });
  REQUIRE_MESSAGE(inner != thread.frames.end(), stack_text(thread));
  const model::Frame& outer = *std::next(inner);
  CHECK(inner->inlined);
  CHECK(holds(source_line(*inner), "BLOCK_AS(\"inlined\")"));
  CHECK(outer.function == "shapes::holds_inlined()");
  CHECK(outer.address == inner->address);
  CHECK_FALSE(outer.inlined);
  CHECK(source_line(outer) == "  inner_inlined();");
}

TEST_CASE("files, lines and inlined frames come on request") {
  const Staged target({built("shapes_optimised")});
  snapshot::Snapshotter snapshotter({.pid = target.pid()});
  check_inlined_frames(snapshotter.take(with_lines(), {}));
  const model::Snapshot plain = snapshotter.take(patient(), {});
  CHECK(plain_frame(plain).line == 0);
  CHECK_FALSE(is_under(thread_named(plain, "inlined"), "inner_inlined"));
}

TEST_CASE("a stripped program's frames have module and offset, and no borrowed name") {
  const SplitProgram split;
  const model::Snapshot snapshot = Staged({split.program}).dump();
  const model::Frame frame = plain_frame(snapshot);
  const model::Module& module = snapshot.modules.at(frame.module.value());
  CHECK(frame.function.empty());
  CHECK(module.name == "shop");
  CHECK(module.load_bias + frame.module_offset == frame.address);
  CHECK(holds(run({"readelf", "--notes", split.program}).out, "Build ID: " + module.build_id + "\n"));
}

TEST_CASE("debug files are found") {
  const SplitProgram split;
  std::vector<std::string> folders;
  SUBCASE("in a given folder, under any name, past a FIFO") {
    REQUIRE(::mkfifo((split.elsewhere / "a fifo").c_str(), 0600) == 0);
    folders = {split.elsewhere};
  }
  SUBCASE("in a tree of build ids") {
    const model::Snapshot snapshot = Staged({split.program}).dump();
    const std::string id = snapshot.modules.at(plain_frame(snapshot).module.value()).build_id;
    const fs::path branch = split.elsewhere / ".build-id" / id.substr(0, 2);
    fs::create_directories(branch);
    fs::rename(split.debug_file, branch / (id.substr(2) + ".debug"));
    folders = {split.elsewhere};
  }
  SUBCASE("by debug link, with no build id") {
    objcopy({"--remove-section=.note.gnu.build-id", "--add-gnu-debuglink=" + split.debug_file.string(),
             split.program});
    fs::rename(split.elsewhere, split.folder.path() / ".debug");
  }
  const Staged target({split.program});
  check_inlined_frames(
      snapshot::Snapshotter({.pid = target.pid(), .debug_directories = folders}).take(with_lines(), {}));
}

TEST_CASE("another build's debug file is not used") {
  const SplitProgram split;
  objcopy({"--add-gnu-debuglink=" + split.debug_file.string(), split.program});
  objcopy(
      {"--only-keep-debug", built("shapes_unoptimised"), split.folder.path() / split.debug_file.filename()});
  CHECK(plain_frame(Staged({split.program}).dump()).function.empty());
}

TEST_CASE("a saved snapshot is named later by build id, and keeps what it had") {
  const SplitProgram split;
  model::Snapshot snapshot = Staged({split.program}).dump();
  fs::remove(split.program);
  symbols::resymbolize(snapshot, {split.elsewhere}, true);
  check_inlined_frames(snapshot);

  const std::string named = stack_text(thread_named(snapshot, "inlined"));
  symbols::resymbolize(snapshot, {split.elsewhere}, true);
  symbols::resymbolize(snapshot, {}, true);
  CHECK(stack_text(thread_named(snapshot, "inlined")) == named);
}

TEST_CASE("debug information that cannot be read is a note, which goes once it can") {
  const SplitProgram split;
  model::Snapshot snapshot = Staged({split.program}).dump();
  const auto notes = [&] {
    return std::ranges::count_if(snapshot.notes, [&](auto& note) {
      return note.starts_with("Lines are missing for " + split.program.string());
    });
  };
  objcopy({"--strip-debug", split.debug_file});
  objcopy({"--add-section=.debug_info=/dev/null", split.debug_file});
  for (int round = 0; round < 2; ++round) symbols::resymbolize(snapshot, {split.elsewhere}, true);
  CHECK(notes() == 1);
  CHECK(plain_frame(snapshot).function == "shapes::plain()");

  objcopy({"--only-keep-debug", built("shapes_optimised"), split.debug_file});
  symbols::resymbolize(snapshot, {split.elsewhere}, true);
  CHECK(notes() == 0);
  check_inlined_frames(snapshot);
}

TEST_CASE("a program that was deleted or replaced keeps its names") {
  for (const std::string build : {"shapes_optimised", "shapes_static"}) {
    const ScratchFolder folder;
    const fs::path program = folder.path() / "shop";
    fs::copy_file(built(build), program);
    const Staged target({program});
    fs::remove(program);
    check_complete_under(thread_named(target.dump(), "plain"), "shapes::plain()");
    fs::copy_file(built("restless"), program);
    const model::Snapshot snapshot = target.dump();
    check_complete_under(thread_named(snapshot, "plain"), "shapes::plain()");
    CHECK(snapshot.modules.at(plain_frame(snapshot).module.value()).path == program);
  }
}

TEST_CASE("a program in another mount namespace has its names") {
  if (!can_make_namespaces()) return;
  const ScratchFolder folder;
  fs::copy_file(built("restless"), folder.path() / "shop");
  const Staged launcher(
      in_namespaces({"sh", "-c", R"(mount -t tmpfs none "$0" && cp "$1" "$0/shop" && exec "$0/shop")",
                     folder.path(), built("shapes_optimised")}));
  const pid_t pid = child_of(launcher.pid());
  REQUIRE(eventually([&] { return is_settled(pid); }));
  check_inlined_frames(snapshot::Snapshotter({.pid = pid}).take(with_lines(), {}));
}

TEST_CASE("nothing is remembered across exec") {
  Staged target({built("restless"), "exec", built("shapes_optimised")});
  snapshot::Snapshotter snapshotter({.pid = target.pid()});
  check_complete_under(snapshotter.take(patient(), {}).threads.at(0), "restless::then_exec()");
  target.write_line("");
  REQUIRE(target.read_line() == "ready");
  REQUIRE(eventually([&] { return is_settled(target.pid()); }));
  check_complete_under(thread_named(snapshotter.take(patient(), {}), "plain"), "shapes::plain()");
}

TEST_CASE("nothing is remembered of a library that another has replaced") {
  const ScratchFolder folder;
  const fs::path path = folder.path() / "plugin.so";
  snapshot::Snapshotter snapshotter({.pid = ::getpid()});
  for (const std::string name : {"first", "other", "first"}) {
    // Written in place, so that not even the inode tells the two apart.
    fs::copy_file(built("libplugin_" + name + ".so"), path, fs::copy_options::overwrite_existing);
    void* library = ::dlopen(path.c_str(), RTLD_NOW);
    REQUIRE(library != nullptr);
    int ends[2];
    REQUIRE(::pipe(ends) == 0);
    const base::Descriptor reader(ends[0]);
    base::Descriptor writer(ends[1]);
    std::atomic<int> id = 0;
    std::jthread waiter([&, wait = reinterpret_cast<long (*)(int)>(::dlsym(library, "plugin_wait"))] {
      id = ::gettid();
      wait(reader.get());
    });
    CHECK(eventually([&] { return id != 0 && blocked_in(::getpid(), id) == SYS_read; }));
    check_complete_under(thread_with_id(snapshotter.take(patient(), {}), id), "wait_in_" + name);
    writer.reset();
    waiter.join();
    ::dlclose(library);
  }
}

TEST_CASE("truncated and garbled debug files cost names, never the stacks") {
  const SplitProgram split;
  const Staged target({split.program});
  const Addresses expected = addresses_of(thread_named(target.dump(), "plain"));
  const std::string whole = base::read_file(split.debug_file).value();
  model::Snapshot saved = target.dump();
  // The C library's DWARF would only make this slow.
  for (model::Module& module : saved.modules) {
    if (module.name != "shop") module.build_id.clear();
  }
  std::mt19937 random(7);
  for (int round = 0; round < 200; ++round) {
    std::string bytes = whole;
    if (round % 4 == 0) bytes.resize(random() % bytes.size() + 1);
    for (int i = 0; i < 40; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    std::ofstream(split.debug_file, std::ios::binary) << bytes;
    model::Snapshot snapshot = saved;
    symbols::resymbolize(snapshot, {split.elsewhere}, true);
    REQUIRE(addresses_of(thread_named(snapshot, "plain")) == expected);
  }
}

TEST_CASE("garbled unwind tables give marked stacks") {
  const ScratchFolder folder;
  const fs::path program = folder.path() / "shop", tables = folder.path() / "tables";
  objcopy({"--dump-section=.eh_frame=" + tables.string(), built("restless"), program});
  const std::string whole = base::read_file(tables).value();
  std::mt19937 random(7);
  int marked = 0;
  for (int round = 0; round < 20; ++round) {
    std::string bytes = whole;
    for (std::size_t i = 0; i < bytes.size() / 10; ++i)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    std::ofstream(tables, std::ios::binary) << bytes;
    objcopy({"--update-section=.eh_frame=" + tables.string(), built("restless"), program});
    for (const model::Thread& thread : Staged({program, "crowd", "1", "0"}).dump().threads) {
      REQUIRE(thread.frames.size() >= 2);
      REQUIRE(thread.stack_complete == thread.stack_problem.empty());
      marked += thread.stack_complete ? 0 : 1;
    }
  }
  CHECK(marked > 0);
}

}  // namespace
}  // namespace threadvitals::test
