// Any bytes as a core file, read as a dump would: its threads, their calls and stacks, and its memory.

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <stdexcept>

#include "fuzz/harness.hpp"
#include "observer/source/core_file/core_process.hpp"

namespace threadvitals::fuzz {
namespace {

struct CountedStacks final : source::StackSink {
  std::size_t bytes_wanted(const source::SystemCall& /*call*/) override { return source::max_stack_bytes; }
  void add(source::Sample& sample, source::StackCopy copy) override {
    ++count;
    sample.thread.frames = {
        {.address = copy.registers.program_counter(), .stack_pointer = copy.registers.stack_pointer()}};
    if (sample.call) sample.thread.wait = model::Wait{.lock_address = sample.call->arguments[0]};
  }

  std::size_t count = 0;
};

void read_mappings(const source::ProcessSource& source) {
  std::uint64_t previous_end = 0;
  for (const source::Mapping& mapping : source.mappings()) {
    require(previous_end <= mapping.start && mapping.start < mapping.end, "mappings are in order, and apart");
    previous_end = mapping.end;
    std::array<std::byte, 64> bytes{};
    for (const std::uint64_t address : {mapping.start, mapping.end - 8})
      require(source.read(address, bytes) <= bytes.size(), "a read gives no more than was asked for");
    source.places_of(mapping);
  }
}

void read_threads(const core_file::CoreProcess& core, source::ProcessSource& source) {
  const std::vector<pid_t> ids = source.describe().threads;
  require(!ids.empty() && std::ranges::adjacent_find(ids, std::greater_equal()) == ids.end(),
          "there are threads, in order of id");
  model::Snapshot snapshot;
  CountedStacks stacks;
  for (const pid_t id : ids) {
    require(source.thread_info(id) && source.system_call(id), "each thread that is listed can be read");
    source::Sample sample{{.id = id, .namespace_id = source.namespace_id(id)}};
    source.capture(std::array{&sample}, {}, {}, stacks);
    snapshot.threads.push_back(std::move(sample.thread));
  }
  require(stacks.count == ids.size(), "each thread has a stack");
  core.complete(snapshot);
  require(!snapshot.crash || std::ranges::count(ids, snapshot.crash->thread_id) == 1,
          "the thread that crashed is listed");
}

}  // namespace

void core_bytes(std::string_view input) {
  static const base::Descriptor file(::memfd_create("core", MFD_CLOEXEC));
  require(::ftruncate(file.get(), 0) == 0 &&
              ::pwrite(file.get(), input.data(), input.size(), 0) == std::ssize(input),
          "the input can be stored");
  std::optional<core_file::CoreProcess> core;
  try {
    // Any ELF file gives the search for files something to open and to compare.
    core.emplace("/proc/self/fd/" + std::to_string(file.get()),
                 core_file::SearchPlaces{.executable = "/proc/self/exe"});
  } catch (const std::runtime_error& error) {
    require(std::string_view(error.what()).ends_with('.'), "a file is refused in full sentences");
    return;
  }
  const auto source = core->open();
  read_mappings(*source);
  read_threads(*core, *source);
}

}  // namespace threadvitals::fuzz
