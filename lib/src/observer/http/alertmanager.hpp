// The way to an Alertmanager.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "observer/http/destination.hpp"
#include "observer/http/server.hpp"
#include "observer/notify/notifier_options.hpp"

namespace threadvitals::http {

/// Reads [http[s]://][USER:PASSWORD@]HOST[:PORT][/PREFIX], with or without /api/v2/alerts; or several, with
/// commas between. Throws std::invalid_argument, whose message quotes nothing of a URL, since any part of a
/// bad one may be a secret.
std::vector<Destination> alertmanagers_at(std::string_view urls);

/// Makes the options post to each. It loads the HTTP module, and throws as `load_engine` does.
void post_to(const std::vector<Destination>& alertmanagers, notify::NotifierOptions& options);

/// The server's address for a link in an alert. It has the host's name if other machines may fetch incidents.
std::string url_for_links(const Server& server, const ServerOptions& options);

}  // namespace threadvitals::http
