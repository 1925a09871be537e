// The way to an Alertmanager.
#pragma once

#include <string>
#include <string_view>

#include "observer/http/destination.hpp"
#include "observer/http/server.hpp"
#include "observer/notify/notifier_options.hpp"

namespace threadvitals::http {

/// Reads [http[s]://][USER:PASSWORD@]HOST[:PORT][/PREFIX], with or without /api/v2/alerts. Throws
/// std::invalid_argument, whose message quotes nothing of the URL, since any part of a bad one may be a
/// secret.
Destination alertmanager_at(std::string_view url);

/// Makes the options post there. It loads the HTTP module, and throws as `load_engine` does.
void post_to(const Destination& alertmanager, notify::NotifierOptions& options);

/// The server's address for a link in an alert. It has the host's name if other machines may fetch incidents.
std::string url_for_links(const Server& server, const ServerOptions& options);

}  // namespace threadvitals::http
