// Any words as a thread's registers and stack, unwound by the real tables of this program and its libraries.
//
// The input is a byte of flags, then four bytes for each of rip, rbp and the words of the stack. Random words
// would point at nothing, so the top byte of the four says what the other three are an offset into.

#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/harness.hpp"
#include "observer/source/live/live_process.hpp"
#include "observer/unwind/unwinder.hpp"

namespace threadvitals::fuzz {
namespace {

constexpr std::size_t scene_bytes = 1 << 16;

std::uint64_t map_zeroes(int protection) {
  return reinterpret_cast<std::uint64_t>(
      ::mmap(nullptr, scene_bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

struct Scene {
  Scene() {
    modules.begin(*process);
    // In an order that is the same in every run, so that a finding can be repeated.
    for (const char* file : {"/libc.so", "/libstdc++.so", "/fuzz_stack_bytes", "/ld-linux", "[vdso]"}) {
      for (const source::Mapping& mapping : modules.mappings()) {
        if (mapping.executable && mapping.path.find(file) != std::string::npos) areas.push_back(mapping);
      }
    }
    require(areas.size() >= 6, "there is code to return to");
  }

  std::uint64_t word_from(std::string_view& input) const {
    const auto choice = take<std::uint32_t>(input);
    const std::size_t area = choice >> 24;
    const std::uint64_t offset = choice & 0xffffff;
    if (area >= 0xf0) return ~offset;
    if (area >= 0xe0) return offset;
    const source::Mapping& mapping = areas[area % areas.size()];
    return mapping.start + offset % (mapping.end - mapping.start);
  }

  const std::uint64_t stack = map_zeroes(PROT_READ | PROT_WRITE);
  const std::uint64_t generated_code = map_zeroes(PROT_READ | PROT_EXEC);
  std::vector<source::Mapping> areas{{stack, stack + scene_bytes},
                                     {generated_code, generated_code + scene_bytes}};
  const std::unique_ptr<source::ProcessSource> process = live::opener(::getpid())();
  unwind::ModuleMap modules{{}};
  int runs = 0;
};

}  // namespace

void stack_bytes(std::string_view input) {
  static Scene scene;
  // As between two dumps, which bounds what is remembered.
  if (++scene.runs % 4096 == 0) scene.modules.begin(*scene.process);

  const auto flags = take<std::uint8_t>(input);
  source::StackCopy copy{.start = scene.stack};
  copy.registers.set(source::Registers::sp, scene.stack);
  copy.registers.set(source::Registers::pc, scene.word_from(input));
  const std::uint64_t frame_pointer = scene.word_from(input);
  if ((flags & 1) != 0) copy.registers.set(source::Registers::fp, frame_pointer);
  std::vector<std::uint64_t> words;
  while (!input.empty()) words.push_back(scene.word_from(input));
  const auto bytes = std::as_bytes(std::span(words));
  copy.bytes.assign(bytes.begin(), bytes.end());

  unwind::Unwound unwound = unwind::unwind(copy, scene.modules, (flags & 2) != 0);
  require(!unwound.frames.empty() && unwound.frames.size() <= unwind::max_frames, "frames are bounded");
  require(unwound.frames_from_copy.value_or(0) <= unwound.frames.size(), "the copy's frames are among them");
  std::vector<symbols::ModuleNames*> names;
  for (unwind::Module* module : scene.modules.listed()) names.push_back(&module->names);
  for (const model::Frame& frame : unwound.frames) {
    require(!frame.module || *frame.module < names.size(), "a frame's module is listed");
  }
  model::Thread thread{.frames = std::move(unwound.frames)};
  model::Thread* const threads[] = {&thread};
  symbols::name_frames(threads, names, false);
}

}  // namespace threadvitals::fuzz
