#pragma once

#include <memory>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"
#include "observer/source/core_file/mapped_files.hpp"
#include "observer/source/process_source.hpp"

namespace threadvitals::core_file {

/// The process in a core file that the kernel or gdb wrote. Any thread may call any member.
class CoreProcess {
 public:
  /// Throws std::runtime_error, with the cause and the next step, if nothing of it can be read.
  CoreProcess(std::string path, SearchPlaces places);

  /// It must not outlive this object.
  std::unique_ptr<source::ProcessSource> open() const;

  /// Adds to a snapshot of it what only a core file has: its crash, and what is missing from it. Returns
  /// those of the notes which say that the stacks are not all they could be.
  std::vector<std::string> complete(model::Snapshot& snapshot) const;

 private:
  class Source;

  std::string why_unchecked(const model::Snapshot& snapshot) const;

  const CoreMemory core_;
  const CoreNotes notes_;
  const MappedFiles files_;
  /// One for each thread of the notes. Empty unless they differ from the ids there.
  const std::vector<pid_t> namespace_ids_;
};

}  // namespace threadvitals::core_file
