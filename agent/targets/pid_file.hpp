#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <utility>

#include "targets/process.hpp"

namespace threadvitals::agent {

/// A file whose first word is a process id. It outlives a crash, and the id may then pass to a stranger.
class PidFile {
 public:
  explicit PidFile(std::string path) : path_(std::move(path)) {}

  /// The process that the file was written for. Throws std::runtime_error, naming the cause, if the file
  /// is missing or holds no id, or that process has gone.
  Target read();

 private:
  std::string path_;
  /// When the file was last written, and the process that it then meant.
  std::pair<std::int64_t, std::int64_t> written_;
  Target meant_;
};

}  // namespace threadvitals::agent
