#include "observer/runtimes/python/layout.hpp"

#include <array>
#include <cstring>

namespace threadvitals::runtimes::python {
namespace {

/// From 3.13 the runtime opens with `_Py_DebugOffsets`. It settles what may differ between builds.
std::optional<Layout> with_debug_offsets(Layout layout, const source::Memory& memory, std::uint64_t runtime) {
  const auto words = memory.read_value<std::array<std::uint64_t, 48>>(runtime);
  constexpr std::size_t free_threaded = 2;
  if (!words || std::memcmp(words->data(), "xdebugpy", 8) != 0 || (*words)[free_threaded] != 0)
    return std::nullopt;
  // Where the offsets of each structure begin, with its size.
  const bool is_later = layout.minor == 14;
  const std::size_t interpreter = 6, thread = is_later ? 22 : 19, frame = thread + 9;
  const std::size_t code = frame + (is_later ? 8 : 6);
  layout.interpreters_head = (*words)[5];
  layout.next_interpreter = (*words)[interpreter + 2];
  layout.threads_head = (*words)[interpreter + 3];
  layout.modules = (*words)[interpreter + (is_later ? 6 : 5)];
  layout.current_frame = (*words)[thread + 4];
  layout.thread_id = (*words)[thread + 5];
  layout.native_thread_id = (*words)[thread + 6];
  const bool is_as_known = (*words)[thread + 2] == layout.next_thread &&
                           (*words)[frame + 5] == layout.owner && (*words)[code + 1] == Layout::filename;
  return is_as_known ? std::optional(layout) : std::nullopt;
}

}  // namespace

std::optional<Layout> layout_of(const source::Memory& memory, std::uint64_t runtime, std::uint32_t version) {
  // Layouts change until the first release candidate.
  constexpr std::uint32_t level = 0xf0, candidate = 0xc0;
  switch ((version & level) >= candidate ? version >> 16 : 0) {
    case 0x30b:
      return Layout{.minor = 11,
                    .threads_head = 16,
                    .modules = 888,
                    .thread_id = 152,
                    .native_thread_id = 160,
                    .code = 32,
                    .previous = 48,
                    .owner = 69,
                    .first_line = 72,
                    .instructions = 184,
                    .ascii_header = 48,
                    .unicode_header = 72,
                    .cached_keys = 872};
    case 0x30c:
      return Layout{.minor = 12,
                    .threads_head = 72,
                    .modules = 944,
                    .thread_id = 136,
                    .native_thread_id = 144,
                    .instructions = 192};
    case 0x30d:
      return with_debug_offsets({.minor = 13, .instructions = 200}, memory, runtime);
    case 0x30e:
      return with_debug_offsets({.minor = 14, .owner = 74, .variables = 80, .instructions = 208}, memory,
                                runtime);
    default:
      return std::nullopt;
  }
}

}  // namespace threadvitals::runtimes::python
