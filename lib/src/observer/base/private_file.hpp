// Writing files that only their user may read. A failure is a std::system_error that names the file.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "observer/base/descriptor.hpp"

namespace threadvitals::base {

[[noreturn]] inline void fail_on(const char* action, const std::filesystem::path& path) {
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          std::string("cannot ") + action + ' ' + path.string());
}

inline void make_private_folders(const std::filesystem::path& path) {
  std::filesystem::path made;
  for (const std::filesystem::path& part : path) {
    made /= part;
    if (::mkdir(made.c_str(), 0700) != 0 && errno != EEXIST) fail_on("make", made);
  }
}

/// The file is whole or as it was. It is written as PATH.tmp, which must not exist.
inline void write_whole(const std::filesystem::path& path, std::string_view content) {
  const std::string temporary = path.string() + ".tmp";
  const StandardNumbersHeld held;
  const Descriptor file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) fail_on("write", path);
  while (!content.empty()) {
    const ssize_t written = ::write(file.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) break;
    content.remove_prefix(std::max<ssize_t>(written, 0));
  }
  if (content.empty() && ::fdatasync(file.get()) == 0 && ::rename(temporary.c_str(), path.c_str()) == 0)
    return;
  const int error = errno;
  ::unlink(temporary.c_str());
  errno = error;
  fail_on("write", path);
}

}  // namespace threadvitals::base
