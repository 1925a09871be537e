#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::agent {

/// `--debuginfod`: fetches files from the servers in DEBUGINFOD_URLS through libdebuginfod, which also keeps
/// the cache. A query tells a server a build id, and can take minutes, so make none during a capture.
///
/// A file that cannot be had is a warning on standard error, and never costs the dump.
class Debuginfod {
 public:
  /// Sends nothing yet. Throws std::runtime_error if no server is named, or the library cannot be loaded.
  Debuginfod();
  ~Debuginfod();

  /// `debug_places` with the debug files of the modules for which the snapshots lack names, or with `lines`
  /// lines, that no file on this machine has.
  std::vector<std::string> with_debug_files(std::span<model::Snapshot* const> snapshots,
                                            std::vector<std::string> debug_places, bool lines);

  /// The path of a copy of a program or library that was at `path`; empty if it cannot be had.
  std::string fetch_executable(const std::string& build_id, const std::string& path);

 private:
  struct Library;
  enum class Kind { debug_file, executable };

  void add_debug_files(const model::Module& module, bool lines, std::vector<std::string>& debug_places);
  /// Empty on failure, and if this was asked for before.
  std::string fetch(Kind kind, const std::string& build_id, const std::string& path);

  std::unique_ptr<Library> library_;
  std::set<std::pair<Kind, std::string>> asked_;
  bool has_timed_out_ = false;
};

}  // namespace threadvitals::agent
