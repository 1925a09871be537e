#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "targets/selection.hpp"
#include "targets/service_names.hpp"

namespace threadvitals::agent {

/// Keeps the names of instances in the dump directory, for the next agent with the same selection. A disk
/// that hangs holds up no call for long. For one thread.
class NameFile {
 public:
  /// Has `names` recall them. With an empty directory it does nothing.
  NameFile(const std::filesystem::path& directory, const Selection& selection, ServiceNames& names);
  NameFile(const NameFile&) = delete;
  NameFile& operator=(const NameFile&) = delete;
  ~NameFile();

  /// Call it now and then. Returns why the file could not be written, the first time.
  std::string update(base::Clock::time_point now);

 private:
  std::filesystem::path path_;
  ServiceNames& names_;
  base::Clock::time_point next_write_;
  std::unique_ptr<base::Errand<std::string>> writing_;
  bool has_failed_ = false;
};

}  // namespace threadvitals::agent
