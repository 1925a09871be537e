#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "observer/model/snapshot.hpp"
#include "observer/symbols/module_names.hpp"

namespace threadvitals::symbols {

/// Names the frames of saved snapshots afresh, from the files on this machine that have their modules'
/// build ids. With `lines`, adds files, lines and inlined frames. What cannot be improved is kept.
///
/// It remembers what it has read, so the samples of a profile cost little more than one.
class Resymbolizer {
 public:
  Resymbolizer(std::vector<std::string> debug_directories, bool lines)
      : debug_directories_(std::move(debug_directories)), lines_(lines) {}

  /// Also names the other processes that `snapshot` holds.
  void rename(model::Snapshot& snapshot);

 private:
  struct KnownModule {
    explicit KnownModule(ModuleFiles its_files) : files(std::move(its_files)) {}

    ModuleFiles files;
    ModuleNames names{files, nullptr};
  };

  /// Null if it has no build id.
  ModuleNames* names_of(const model::Module& module);
  void rename_process(model::Snapshot& snapshot);

  std::vector<std::string> debug_directories_;
  bool lines_;
  /// By path and build id.
  std::map<std::pair<std::string, std::string>, KnownModule> modules_;
};

inline void resymbolize(model::Snapshot& snapshot, const std::vector<std::string>& debug_directories,
                        bool lines) {
  Resymbolizer(debug_directories, lines).rename(snapshot);
}

}  // namespace threadvitals::symbols
