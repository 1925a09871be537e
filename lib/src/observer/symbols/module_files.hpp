#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "observer/symbols/elf_file.hpp"

namespace threadvitals::symbols {

class SharedTables;

/// Where to look for the files of one module. Nothing is ever fetched from a network.
struct ModuleFiles {
  /// As the process names it.
  std::string path;
  /// What a file must have to be this module: the build id or, failing one, the inode.
  std::string build_id;
  std::uint64_t inode = 0;
  /// The process's root folder as the observer reaches it; empty for the observer's own.
  std::string root;
  /// Links that lead to the file even after it was deleted.
  std::vector<std::string> links;
  std::vector<std::string> debug_directories;
  /// Null if only one process is read.
  std::shared_ptr<SharedTables> shared;
  bool is_on_fuse = false;
};

/// Whether another process's mapping of that device is of a file that `open_binary` must be wary of.
bool is_on_fuse(pid_t pid, std::uint64_t device);

/// The very file that was loaded, never one that has since taken its name.
std::optional<ElfFile> open_binary(const ModuleFiles& files);

/// The separate debug file, found by build id or by the debug link of `binary`.
std::optional<ElfFile> open_debug_file(const ModuleFiles& files, const std::optional<ElfFile>& binary);

/// The file into which dwz moved what several debug files share.
std::optional<ElfFile> open_shared_debug_file(const ModuleFiles& files, const std::string& path,
                                              const std::string& build_id);

}  // namespace threadvitals::symbols
