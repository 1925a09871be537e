#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

#include "observer/http/access.hpp"
#include "observer/http/engine/peer.hpp"

namespace threadvitals::http {

/// Decides whose code and addresses a request may see.
struct AccessPolicy {
  bool remote_diagnostics = false;
  std::vector<uid_t> allowed_users;

  /// `host` is the request's Host header. Any thread may call this.
  Access access_of(const Peer& peer, std::string_view host, bool authenticated) const;
};

}  // namespace threadvitals::http
