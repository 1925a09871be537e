#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>

#include "support/eventually.hpp"

namespace threadvitals::test {

/// A cgroup of a test's own. Declare it before the processes that go into it, so that it outlives them.
class Cgroup {
 public:
  /// `hierarchy` is a v1 controller's folder, or "unified". Where there is only v2, it makes no difference.
  explicit Cgroup(const std::string& hierarchy)
      : path_((std::filesystem::exists("/sys/fs/cgroup/cgroup.procs") ? "/sys/fs/cgroup"
                                                                      : "/sys/fs/cgroup/" + hierarchy) +
              "/threadvitals-test-" + std::to_string(::getpid())) {
    ::mkdir(path_.c_str(), 0700);
  }
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup() {
    static_cast<void>(eventually([&] { return ::rmdir(path_.c_str()) == 0 || errno != EBUSY; }));
  }

  bool has(const std::string& file) const { return std::filesystem::exists(path_ / file); }
  void write(const std::string& file, const std::string& text) const { std::ofstream(path_ / file) << text; }

 private:
  std::filesystem::path path_;
};

}  // namespace threadvitals::test
