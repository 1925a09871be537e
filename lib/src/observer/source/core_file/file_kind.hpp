#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace threadvitals::core_file {

/// How many of a file's first bytes tell its kind.
inline constexpr std::size_t telling_bytes = 64;

/// Whether a file that begins so is a core file, of any architecture.
bool is_core(std::string_view start);

/// The program that unpacks a file that begins so, such as "zstd"; empty if it is not compressed.
std::string_view compressor_of(std::string_view start);

/// Why the file at `path`, which begins so, is no core file that can be read here, and what to do about it.
/// Empty if it is one.
std::string why_not_a_core(const std::string& path, std::string_view start);

}  // namespace threadvitals::core_file
