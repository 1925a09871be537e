// What `MonitorOptions::pools_file` needs of core. Not for applications.
#pragma once

#include <string_view>

#include <threadvitals/detail/export.h>

namespace threadvitals::detail {

/// Lines as for `reconfigure` that also hold for pools made later. Any thread may call its members.
class THREADVITALS_EXPORT StandingSettings {
 public:
  StandingSettings();
  StandingSettings(const StandingSettings&) = delete;
  StandingSettings& operator=(const StandingSettings&) = delete;
  ~StandingSettings() { withdraw(); }

  /// Replaces the lines. Throws as `reconfigure` does, except for a pool that does not exist yet, and the
  /// former lines then still hold. `origin` names the text in the log.
  void replace(std::string_view text, std::string_view origin) const;

  /// Warns of each line whose pool does not exist, unless it has done so. While no pool exists it waits for a
  /// later call, since a program makes its `Monitor` first.
  void warn_of_missing_pools() const;

  /// Live pools keep their settings, and `replace` does nothing from now on. It waits for no pool.
  void withdraw() const noexcept;
};

}  // namespace threadvitals::detail
