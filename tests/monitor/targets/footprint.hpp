#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace threadvitals::test {

inline long entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

/// In the process's table and in its Monitor's, which may be the same one.
inline long open_descriptors() {
  long count = entries_in("/proc/self/fd");
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == "tv-monitor") count += entries_in((task.path() / "fd").c_str());
  }
  return count;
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
