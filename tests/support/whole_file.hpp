#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace threadvitals::test {

/// Empty if there is no such file, or if it is in /proc and its thread exits meanwhile.
inline std::string whole_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

}  // namespace threadvitals::test
