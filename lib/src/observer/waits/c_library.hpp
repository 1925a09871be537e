// Which C library a frame lies in, and whether its locks can be read.
#pragma once

#include <string_view>

#include "observer/waits/scene.hpp"

namespace threadvitals::waits {

/// Before 2.34, glibc had its threads and their locks in a library of their own.
bool is_libpthread(const unwind::ModuleMap& modules, const model::Frame& frame);
/// `libc` or `libpthread`. False in a static program.
bool is_glibc(const unwind::ModuleMap& modules, const model::Frame& frame);
/// False in a static program.
bool is_musl(const unwind::ModuleMap& modules, const model::Frame& frame);

/// Why glibc_layout.hpp must not be applied to a wait in this frame, as a phrase; empty if it may be.
std::string_view why_layout_is_unknown(const Scene& scene, const model::Frame& frame);

}  // namespace threadvitals::waits
