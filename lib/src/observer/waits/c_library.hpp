// Which C library and language runtime a process has, and whether their locks can be read.
#pragma once

#include <string_view>

#include "observer/unwind/module_map.hpp"

namespace threadvitals::waits {

/// Before 2.34, glibc had its threads and their locks in a library of their own.
bool is_libpthread(const unwind::ModuleMap& modules, const model::Frame& frame);
/// `libc` or `libpthread`. False in a static program.
bool is_glibc(const unwind::ModuleMap& modules, const model::Frame& frame);
/// False in a static program.
bool is_musl(const unwind::ModuleMap& modules, const model::Frame& frame);

struct Runtime {
  /// Why some of its locks cannot be read, as a phrase; empty if all can.
  std::string_view problem;
  /// Whether glibc_layout.hpp may be applied, as it may to the native code in a JVM.
  bool has_glibc_layout = true;
};

/// The answer does not depend on which threads are read, or on what they are doing.
Runtime runtime_of(unwind::ModuleMap& modules);

}  // namespace threadvitals::waits
