// Where CPython keeps what is read of it, in its usual 64-bit builds. The names follow its headers.
#pragma once

#include <cstdint>
#include <optional>

#include "observer/source/memory.hpp"

namespace threadvitals::runtimes::python {

struct Layout {
  /// 11 for CPython 3.11.
  int minor = 0;

  // In _PyRuntimeState and PyInterpreterState.
  std::uint64_t interpreters_head = 40, next_interpreter = 0, threads_head = 0, modules = 0;
  // In PyThreadState. Before 3.13, `current_frame` leads to a _PyCFrame, which lies on the native stack.
  std::uint64_t next_thread = 8, current_frame = 56, thread_id = 0, native_thread_id = 0;
  // In _PyInterpreterFrame.
  std::uint64_t code = 0, previous = 8, instruction = 56, owner = 70, variables = 72;
  // In PyCodeObject.
  std::uint64_t first_line = 68, instructions = 0;
  static constexpr std::uint64_t filename = 112, qualified_name = 128, line_table = 136;
  std::uint64_t first_traceable() const { return instructions - 16; }
  // The sizes of PyASCIIObject and PyCompactUnicodeObject, and where a class has its instances' keys.
  std::uint64_t ascii_header = 40, unicode_header = 56, cached_keys = 880;
};

/// `runtime` is the address of `_PyRuntime`, and `version` is `Py_Version`. Nothing for an unknown build.
std::optional<Layout> layout_of(const source::Memory& memory, std::uint64_t runtime, std::uint32_t version);

}  // namespace threadvitals::runtimes::python
