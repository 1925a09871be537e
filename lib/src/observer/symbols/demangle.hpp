#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// A mangled name can refer back to its own parts, so 200 bytes can stand for a gigabyte of text. The
// demangler is stopped when its output reaches the limit. That bounds its time too, except for a few
// constructs on which it can work without printing.

namespace threadvitals::symbols {

/// The limit for the name of a function, a variable or a source file.
constexpr std::size_t max_name_bytes = 4096;

/// `name`, or if that is longer than `limit`, its start and "...".
std::string cut_name(std::string_view name, std::size_t limit = max_name_bytes);

/// True if `demangled(name)` is sure to take little time and stack. That holds for nearly every real name.
bool is_cheap_to_demangle(const std::string& name);

/// `name` itself unless it is a mangled C++ or Rust name; in either case cut at the limit.
/// Only the helper process may call this for a name that is not cheap to demangle.
std::string demangled(const std::string& name);

}  // namespace threadvitals::symbols
