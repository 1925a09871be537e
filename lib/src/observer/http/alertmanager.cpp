#include "observer/http/alertmanager.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <stdexcept>

#include "observer/base/fields.hpp"
#include "observer/http/module.hpp"
#include "plain_text.hpp"

namespace threadvitals::http {
namespace {

constexpr std::string_view alerts_path = "/api/v2/alerts";

[[noreturn]] void refuse_url(const std::string& problem) {
  throw std::invalid_argument("the URL " + problem +
                              ". Write it as http[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX]");
}

bool consists_of(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           punctuation.find(c) != std::string_view::npos;
  });
}

void read_host_and_port(std::string_view authority, Destination& destination) {
  const bool is_ipv6 = authority.starts_with('[');
  const std::size_t bracket = authority.find(']');
  if (is_ipv6 && bracket == std::string_view::npos) refuse_url("has no valid host");
  const std::string_view host = authority.substr(0, is_ipv6 ? bracket + 1 : authority.find(':'));
  if (host.empty() || !consists_of(host, is_ipv6 ? "[:]" : ".-_")) refuse_url("has no valid host");
  const std::string_view port = authority.substr(host.size());
  destination.host = is_ipv6 ? host.substr(1, host.size() - 2) : host;
  destination.port = destination.is_https ? 443 : 80;
  if (port.empty()) return;
  destination.port = port[0] == ':' ? base::to_number<std::uint16_t>(port.substr(1)).value_or(0) : 0;
  if (destination.port == 0) refuse_url("has no valid port");
}

Destination alertmanager_at(std::string_view url) {
  constexpr std::string_view wrapping = " \t\r\n\"'";
  url = url.substr(0, url.find_last_not_of(wrapping) + 1);
  url.remove_prefix(std::min(url.find_first_not_of(wrapping), url.size()));

  std::string scheme = "http";
  if (const std::size_t end = url.find("://"); end != std::string_view::npos) {
    scheme = lowercase(url.substr(0, end));
    if (scheme != "http" && scheme != "https") refuse_url("is neither http nor https");
    url.remove_prefix(end + 3);
  }
  Destination destination;
  // The last one, since people leave a password's own @ and / as they are.
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    std::string_view credentials = url.substr(0, at);
    if (credentials.find("://") != std::string_view::npos) refuse_url("is a list without commas");
    destination.user = percent_decoded(base::take_until(credentials, ':'));
    destination.password = percent_decoded(credentials);
    url.remove_prefix(at + 1);
  }
  const std::string_view authority = url.substr(0, url.find('/'));
  destination.is_https = scheme == "https";
  read_host_and_port(authority, destination);
  destination.origin = scheme + "://" + std::string(authority);

  // A browser's address bar has the page of the web interface after a #.
  std::string_view prefix = url.substr(authority.size());
  prefix = prefix.substr(0, prefix.find('#'));
  prefix = prefix.substr(0, prefix.find_last_not_of('/') + 1);
  if (prefix.ends_with(alerts_path)) prefix.remove_suffix(alerts_path.size());
  if (!consists_of(prefix, "/.-_~:%")) refuse_url("has a query, or a character that a path cannot have");
  destination.path = std::string(prefix) + std::string(alerts_path);
  return destination;
}

/// A password may have a comma, so before an @ only one that a scheme follows ends a URL.
std::size_t end_of_first_url(std::string_view urls) {
  const std::size_t second_scheme = urls.find("://", urls.find(','));
  const std::string_view first =
      urls.substr(0, second_scheme == std::string_view::npos ? urls.size() : urls.rfind(',', second_scheme));
  const std::size_t at = first.rfind('@');
  return std::min(first.find(',', at == std::string_view::npos ? 0 : at), first.size());
}

}  // namespace

std::vector<Destination> alertmanagers_at(std::string_view urls) {
  std::vector<Destination> all;
  do {
    const std::size_t end = end_of_first_url(urls);
    all.push_back(alertmanager_at(urls.substr(0, end)));
    urls.remove_prefix(std::min(end + 1, urls.size()));
  } while (!urls.empty());
  return all;
}

void post_to(const std::vector<Destination>& alertmanagers, notify::NotifierOptions& options) {
  for (const Destination& alertmanager : alertmanagers) {
    PostJson* post = load_client();
    options.receivers.push_back({alertmanager.origin, [post, alertmanager](const std::string& json) {
                                   std::string failure;
                                   post(alertmanager, json, failure);
                                   return failure;
                                 }});
  }
}

std::string url_for_links(const Server& server, const ServerOptions& options) {
  std::string url = server.url();
  const std::string_view host = std::string_view(options.listen).substr(0, options.listen.rfind(':'));
  const bool is_on_every_interface = host.empty() || host == "0.0.0.0" || host == "[::]";
  if (!is_on_every_interface || (!options.remote_diagnostics && options.web_config_file.empty())) return url;
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return url.substr(0, url.find("://") + 3) + name.data() + ':' + std::to_string(server.port());
}

}  // namespace threadvitals::http
