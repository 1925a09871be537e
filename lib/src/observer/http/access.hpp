#pragma once

#include <sys/types.h>

#include <algorithm>
#include <optional>
#include <string>

namespace threadvitals::http {

/// Whose code and addresses the sender of a request may see.
struct Access {
  /// Those of every process.
  bool unrestricted = false;
  /// Otherwise those of this local user's processes, if it is set.
  std::optional<uid_t> user;
  /// If neither is set: why, and what to do about it.
  std::string obstacle;

  /// `owner` is unset for a process that belongs to no single user.
  bool covers(std::optional<uid_t> owner) const { return unrestricted || (user && user == owner); }

  /// Whether it covers the `owner` of each incident in a list.
  template <class Entries>
  bool covers_incidents(const Entries& entries) const {
    return std::all_of(entries.begin(), entries.end(),
                       [this](const auto& each) { return covers(each.owner); });
  }

  /// The same for processes. The status of one that is absent holds nothing to hide.
  template <class Statuses>
  bool covers_processes(const Statuses& statuses) const {
    return std::all_of(statuses.begin(), statuses.end(),
                       [this](const auto& each) { return !each.is_running() || covers(each.owner); });
  }

  /// The body of a 403. It names the user by number, because looking a name up can wait on the network.
  std::string refusal() const {
    const std::string opening = "This page shows code and addresses.\n";
    if (!user) return opening + obstacle + " /metrics is open.";
    const std::string id = std::to_string(*user);
    return opening + "Your connection belongs to user " + id +
           ", who may not see those of every process that the page is about.\n"
           "Ask as root, or allow that user: --web.allow-user " +
           id + " for the agent, THREADVITALS_ALLOWED_USERS=" + id +
           " or allowed_users for a Monitor. To ask the agent about one process of your own, add "
           "?process=NAME. /metrics is open.";
  }

  bool operator==(const Access&) const = default;
};

}  // namespace threadvitals::http
