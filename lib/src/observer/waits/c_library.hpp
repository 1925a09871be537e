// Which C library and language runtime a process has, and whether their locks can be read.
#pragma once

#include <optional>
#include <string_view>

#include "observer/unwind/module_map.hpp"

namespace threadvitals::waits {

/// Before 2.34, glibc had its threads and their locks in a library of their own.
bool is_libpthread(const unwind::ModuleMap& modules, const model::Frame& frame);
/// `libc` or `libpthread`. False in a static program.
bool is_glibc(const unwind::ModuleMap& modules, const model::Frame& frame);

struct FutexWait;
struct LockWait;

/// All that differs between C libraries. Each has a folder or a file of its name.
struct CLibrary {
  /// For its own locks and joins. A wait that it knows to be for a condition has that kind.
  std::optional<LockWait> (*read_lock)(const FutexWait& wait);
  /// Whether a thread that waits in `pthread_once` could be waiting so.
  bool (*may_be_once)(const FutexWait& wait);
  /// The id of the thread with this `pthread_t`, as its process sees it; 0 if there is none.
  pid_t (*thread_id_of)(const source::Memory& memory, std::uint64_t handle);
  /// Whether an ordinary mutex records who holds it.
  bool records_owners;
};

extern const CLibrary glibc_library;
extern const CLibrary musl_library;

/// Up to PID_MAX_LIMIT.
inline bool is_thread_id(std::int64_t id) { return id > 0 && id <= (1 << 22); }

struct Runtime {
  /// Why some of its locks cannot be read, as a phrase; empty if all can.
  std::string_view problem;
  /// Null if it is unknown. It also serves the native code in a JVM.
  const CLibrary* library = &glibc_library;
};

/// The answer does not depend on which threads are read, or on what they are doing.
Runtime runtime_of(unwind::ModuleMap& modules);

}  // namespace threadvitals::waits
