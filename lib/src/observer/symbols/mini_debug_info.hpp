#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "observer/symbols/elf_file.hpp"

namespace threadvitals::symbols {

/// The `.gnu_debugdata` section of one module: an xz-compressed ELF file, in which Fedora and RHEL keep the
/// names of the functions that a stripped file does not export.
///
/// Unpacking costs far more than a search, so the result is kept while new addresses keep coming. All modules
/// together keep at most 32 MiB.
class MiniDebugInfo {
 public:
  /// Null if `binary`, which must always be the same file, has no such section or one that cannot be used.
  std::shared_ptr<const ElfFile> open(const ElfFile& binary);

  /// Why the section cannot be used, as a phrase such as "is damaged"; empty if nothing is known against it.
  const std::string& problem() const { return problem_; }

  /// Frees what has not been opened for a minute.
  void drop_if_unused();

 private:
  std::shared_ptr<const ElfFile> kept_;
  std::chrono::steady_clock::time_point last_use_;
  std::string problem_;
};

}  // namespace threadvitals::symbols
