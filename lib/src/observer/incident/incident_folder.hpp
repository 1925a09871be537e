#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "observer/model/incident.hpp"

namespace threadvitals::incident {

/// "20261225T160000123456789Z-exhaustion". Ids sort by time.
std::string incident_id(model::Time time, model::Kind kind);

/// The name of a service's folder. A process chooses its own name, which may be "..", or have a slash in it.
std::string folder_name(std::string_view process);

/// Empty if there is no such folder.
std::vector<std::string> names_in(const std::filesystem::path& folder);

/// One service's incidents on disk: ID.txt for people and ID.json for programs.
///
/// An incident exists when its JSON file does: that is the last to appear and the first to go. Other
/// processes may use the same folder, and files whose names are not ours are never touched.
/// A failure is a std::system_error that names the file.
struct IncidentFolder {
  std::filesystem::path path_of(const std::string& id, const char* extension) const {
    return path / (id + extension);
  }

  /// Makes the folder if need be. Leaves both files, whole and private to the user, or neither.
  void write(const std::string& id, std::string_view text, std::string_view json) const;
  std::string read_json(const std::string& id) const;
  /// The bytes of each incident, by id. With `tidies`, it clears away what a killed writer left long ago.
  std::map<std::string, std::uint64_t> list(bool tidies) const;
  void remove(const std::string& id) const;

  std::filesystem::path path;
};

}  // namespace threadvitals::incident
