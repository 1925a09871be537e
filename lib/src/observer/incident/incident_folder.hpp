#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "observer/model/incident.hpp"

namespace threadvitals::incident {

/// "20261225T160000123456789Z-exhaustion". Ids sort by time.
std::string incident_id(model::Time time, model::Kind kind);

/// One process name's incidents on disk: ID.txt for people and ID.json for programs.
///
/// An incident exists when its JSON file does: that is the last to appear and the first to go. Other
/// processes may use the same folder, and files whose names are not ours are never touched.
/// A failure is a std::system_error that names the file.
class IncidentFolder {
 public:
  struct Item {
    std::string id;
    std::uint64_t bytes = 0;
  };

  IncidentFolder(const std::filesystem::path& directory, std::string_view process);

  std::filesystem::path path_of(const std::string& id, const char* extension) const;

  /// Makes the folder if need be. Leaves both files, whole and private to the user, or neither.
  void write(const std::string& id, std::string_view text, std::string_view json) const;

  std::string read_json(const std::string& id) const;

  /// Empty if there is no folder. Also clears away what a killed writer left long ago.
  std::vector<Item> list() const;

  void remove(const std::string& id) const;

 private:
  std::filesystem::path path_;
};

}  // namespace threadvitals::incident
