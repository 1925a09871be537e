#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "observer/base/errand.hpp"
#include "targets/process.hpp"

namespace threadvitals::agent {

/// A file whose first word is a process id. It outlives a crash, and the id may then pass to a stranger.
class PidFile {
 public:
  explicit PidFile(std::string path) : path_(std::move(path)) {}

  /// The process that the file was written for. Throws std::runtime_error, naming the cause, if the file
  /// is missing, holds no id or does not answer, or that process has gone.
  Target read();

 private:
  struct Content {
    pid_t pid = 0;
    timespec written{};
    bool is_on_fuse = false;
  };

  static Content read_content(const std::string& path);

  std::string path_;
  /// A reading that has not returned. The file may be on a mount that hangs.
  std::unique_ptr<base::Errand<Content>> reading_;
  bool may_be_on_fuse_ = true;
  /// When the file was last written, and the process that it then meant.
  std::pair<std::int64_t, std::int64_t> written_;
  Target meant_;
};

}  // namespace threadvitals::agent
