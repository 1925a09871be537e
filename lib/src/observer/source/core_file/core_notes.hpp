#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"
#include "observer/source/core_file/core_memory.hpp"
#include "observer/source/mapping.hpp"
#include "observer/source/registers.hpp"

namespace threadvitals::core_file {

struct RecordedThread {
  pid_t id = 0;
  source::RegisterSet registers{};
  /// 0 if it is not known.
  double cpu_seconds = 0;
  std::uint64_t thread_pointer = 0;
};

/// What the notes of a core file say of its process.
struct CoreNotes {
  /// The kernel writes ids as the process sees them, and gdb as it sees them itself.
  bool written_by_gdb = false;
  pid_t pid = 0;
  std::string name;
  /// It has not called exec since it was forked.
  bool forked = false;
  /// In order of id, and never empty.
  std::vector<RecordedThread> threads;
  std::optional<model::Crash> crash;
  /// The mappings of files, in order of address. Each has only its range, offset and path.
  std::vector<source::Mapping> files;
  /// The addresses of the program's entry point and of the vDSO; 0 if they are not known.
  std::uint64_t entry = 0;
  std::uint64_t vdso = 0;
  /// The notes end early or are damaged, so threads may be missing.
  bool incomplete = false;
};

/// Throws std::runtime_error, with the cause and the next step, if they list no thread or too many.
CoreNotes read_notes(const CoreMemory& core);

}  // namespace threadvitals::core_file
