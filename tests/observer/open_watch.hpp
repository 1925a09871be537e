#pragma once

#include <doctest/doctest.h>
#include <sys/inotify.h>

#include <filesystem>
#include <vector>

#include "observer/base/descriptor.hpp"

namespace threadvitals::test {

/// Notices each time that one of some files is opened, other than with O_PATH, which opens nothing.
class OpenWatch {
 public:
  int add(const std::filesystem::path& path) const {
    const int watch = ::inotify_add_watch(events_.get(), path.c_str(), IN_OPEN);
    REQUIRE(watch >= 0);
    return watch;
  }

  /// What `add` returned for each, in order.
  std::vector<int> opened() const {
    std::vector<int> watches;
    for (inotify_event event{}; ::read(events_.get(), &event, sizeof event) > 0;) watches.push_back(event.wd);
    return watches;
  }

 private:
  base::Descriptor events_{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
};

}  // namespace threadvitals::test
