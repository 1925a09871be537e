#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <thread>

#include "monitor/table_thread.hpp"
#include "observer/base/log.hpp"

namespace threadvitals::monitor {

/// Applies `MonitorOptions::pools_file` now, and whenever its content changes.
///
/// It reads the file by its path four times a second. So a rename, a swapped symbolic link and a network
/// file system all work alike, which is not so with inotify. It has a thread of its own, and a disk or a pool
/// that hangs holds up nothing else.
class PoolsFile {
 public:
  /// Waits up to two seconds for the file to be applied. Throws std::system_error if it cannot start a
  /// thread. The path is absolute. Changes are applied by way of `host`, since they may start workers.
  PoolsFile(const std::filesystem::path& path, base::Log& log, std::shared_ptr<const TableThread> host);
  PoolsFile(const PoolsFile&) = delete;
  PoolsFile& operator=(const PoolsFile&) = delete;
  /// Leaves its thread behind if that hangs for two seconds.
  ~PoolsFile();

  /// Why the file was not applied at the start; it has not been logged. Empty if it was, or does not exist.
  const std::string& first_problem() const { return first_problem_; }

 private:
  struct State;
  const std::shared_ptr<State> state_;
  std::thread thread_;
  std::string first_problem_;
};

}  // namespace threadvitals::monitor
