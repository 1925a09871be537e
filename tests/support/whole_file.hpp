#pragma once

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

namespace threadvitals::test {

/// Empty if there is no such file.
inline std::string whole_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace threadvitals::test
