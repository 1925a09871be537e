// Acting as users who need no account on the machine.
#pragma once

#include <unistd.h>

#include <string>
#include <utility>
#include <vector>

#include "support/http_client.hpp"
#include "support/requirement.hpp"

namespace threadvitals::test {

inline constexpr uid_t alice = 61001;
inline constexpr uid_t bob = 61002;
inline constexpr uid_t nobody = 65534;

[[nodiscard]] inline bool can_switch_users() {
  return available(::geteuid() == 0, "only root can start processes as another user");
}

/// A command that runs the one after it as that user.
inline std::vector<std::string> as_user(uid_t user) {
  const std::string id = std::to_string(user);
  return {"setpriv", "--reuid=" + id, "--regid=" + id, "--clear-groups", "--pdeathsig=keep"};
}

inline Reply fetch_as(uid_t user, const std::string& url, std::vector<std::string> options = {}) {
  return fetch(url, std::move(options), as_user(user));
}

}  // namespace threadvitals::test
