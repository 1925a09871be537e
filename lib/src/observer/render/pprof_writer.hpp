#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::render {

/// Builds pprof's `profile.proto`. Ids count from 1 without gaps, which Parca relies on. Every location has
/// a name, so a viewer needs none of the process's files.
class PprofWriter {
 public:
  struct ValueType {
    std::string_view type;
    std::string_view unit;
  };
  struct Header {
    /// One or two.
    std::vector<ValueType> sample_types;
    ValueType period_type;
    std::int64_t period = 0;
    model::Time time;
    std::int64_t duration_nanoseconds = 0;
    std::vector<std::string> comments;
  };
  struct Sample {
    /// Innermost first.
    std::span<const model::Frame> frames;
    /// Names to go on with beyond the outermost frame. Empty ones are left out.
    std::vector<std::string> roots;
    /// Those with an empty value are left out.
    std::vector<std::pair<std::string_view, std::string>> labels;
    /// As `Header::sample_types`. Samples that are alike in all else are added up.
    std::array<double, 2> values{};
  };

  void add(const model::Snapshot& process, const Sample& sample);

  /// Gzipped.
  std::string finish(const Header& header);

 private:
  using Id = std::uint64_t;

  /// Numbers distinct values from 1, in order of their first use.
  template <class Key>
  struct Table {
    Id id_of(const Key& key) {
      const auto [entry, added] = ids.try_emplace(key, keys.size() + 1);
      if (added) keys.push_back(&entry->first);
      return entry->second;
    }
    std::map<Key, Id> ids;
    std::vector<const Key*> keys;
  };

  Id string_index(std::string_view text);
  Id mapping_id(const model::Module& module);
  Id location_id(const model::Snapshot& process, std::span<const model::Frame> frames, bool innermost);

  /// The table's first string, the empty one, is not among these.
  Table<std::string> strings_;
  /// By load bias, path and build id.
  Table<std::tuple<std::uint64_t, Id, Id>> mappings_;
  /// By mapping. A module's size is not known, so its mapping ends after its last address in use.
  std::map<Id, std::uint64_t> last_addresses_;
  /// By full name and file.
  Table<std::pair<std::string, std::string>> functions_;
  /// By mapping, address, and functions with their lines.
  Table<std::tuple<Id, std::uint64_t, std::vector<std::pair<Id, int>>>> locations_;
  /// By locations and labels.
  std::map<std::pair<std::vector<Id>, std::vector<std::pair<Id, Id>>>, std::array<double, 2>> samples_;
  /// The functions whose names are not those of symbols, and so are not shortened.
  std::set<Id> literal_names_;
  bool has_lines_ = false;
};

}  // namespace threadvitals::render
