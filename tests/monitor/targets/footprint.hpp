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

/// Without mapped files: the size of code depends on the compiler's options, and the kernel can drop it.
inline long resident_data_bytes() {
  long size = 0;
  long resident = 0;
  long of_files = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> of_files;
  return (resident - of_files) * ::sysconf(_SC_PAGESIZE);
}

}  // namespace threadvitals::test
