#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace threadvitals::test {

inline long entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

inline long resident_bytes() {
  long size = 0;
  long resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * ::sysconf(_SC_PAGESIZE);
}

}  // namespace threadvitals::test
