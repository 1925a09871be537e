#include "observer/http/engine/access_policy.hpp"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "observer/http/engine/address.hpp"

namespace threadvitals::http {
namespace {

/// Read for each request, since a daemon may change its user after it has begun to serve.
bool is_servers_user(uid_t user) {
  // The saved id, because a process may take another effective id for a while, to act for that user.
  uid_t real = 0;
  uid_t effective = 0;
  uid_t saved = 0;
  if (::getresuid(&real, &effective, &saved) != 0 || user != saved) return false;
  // Starting a program that has privileges, or keeps its memory private, gives no right to look into it.
  const bool is_private = ::getauxval(AT_SECURE) != 0 || ::prctl(PR_GET_DUMPABLE) != 1;
  return !is_private || user != ::getauxval(AT_UID);
}

}  // namespace

Access AccessPolicy::access_of(const Peer& peer, std::string_view host, bool authenticated) const {
  if (authenticated || remote_diagnostics) return {.unrestricted = true};
  if (!peer.loopback || !is_local_host(host)) {
    return {.obstacle =
                "It is served only to this machine, as localhost or 127.0.0.1. Forward the port, set "
                "up authentication in a web configuration file, or turn on remote diagnostics."};
  }
  if (!peer.user) {
    return {.obstacle = "It is served only to known users, and yours cannot be identified: " + peer.problem +
                        ".\nAuthentication, set up in a web configuration file, works without that."};
  }
  const uid_t user = *peer.user;
  const bool listed = std::find(allowed_users.begin(), allowed_users.end(), user) != allowed_users.end();
  if (user == 0 || listed || is_servers_user(user)) return {.unrestricted = true};
  return {.user = user};
}

}  // namespace threadvitals::http
