#include "observer/http/page.hpp"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <string>
#include <string_view>

#include "observer/http/page_files.hpp"
#include "observer/http/parameters.hpp"
#include "observer/render/json.hpp"

namespace threadvitals::http {
namespace {

constexpr std::string_view page_prefix = "/page/";

/// Nothing comes from elsewhere, and no string can become markup or code.
constexpr const char* content_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const char* media_type_of(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

Response page_file(std::string_view name) {
  const auto* file = std::find_if(page_files.begin(), page_files.end(),
                                  [name](const PageFile& each) { return each.name == name; });
  if (file == page_files.end()) return plain_response(404, "The page has no such file.");
  return {.content_type = media_type_of(name),
          .body = std::string(file->content),
          .headers = {{"Content-Security-Policy", content_security_policy}}};
}

/// /pools and every finding as of one moment, with the processes. `groups` costs a pass over /proc, and each
/// `brief=NAME` has that process's summary and causes kept up for the next requests.
Response page_status(watch::Observer& observer, const Request& request) {
  const auto processes = request.parameters.contains("groups") ? observer.scrape() : observer.status();
  if (!request.access.covers_processes(processes)) return forbidden(request);
  for (const auto& [key, value] : request.parameters) {
    if (key == "brief") observer.want_briefing(value);
  }
  return {.content_type = "application/json",
          .body = render::status_json(processes, std::chrono::system_clock::now(), observer.unwatched())};
}

/// The last minute of a process's pools, which is kept even while the history of its threads is off.
Response page_minute(watch::Observer& observer, const Request& request) {
  model::History minute;
  for (const auto& history : observer.histories()) {
    if (history.process != parameter(request, "process")) continue;
    if (!request.access.covers(history.owner)) return forbidden(request);
    for (const std::string& pool : history.store->pool_names())
      std::ranges::move(history.store->last_minute_of(pool), std::back_inserter(minute.pools));
  }
  return {.content_type = "application/json", .body = render::json(minute)};
}

}  // namespace

std::vector<Route> page_routes(watch::Observer& observer) {
  // The files hold no secret, but a page that could show nothing is better refused with the reason.
  const auto index = [&observer](const Request& request) {
    return request.access.covers_processes(observer.status()) ? page_file("index.html") : forbidden(request);
  };
  const auto part = [&observer](const Request& request) {
    const std::string name = request.path.substr(page_prefix.size());
    if (name == "minute") return answer_by(page_minute, observer)(request);
    return name == "status" ? page_status(observer, request) : page_file(name);
  };
  return {
      {.path = "/", .diagnostic = true, .checks_owners = true, .answer = index},
      {.path = std::string(page_prefix) + '*', .diagnostic = true, .checks_owners = true, .answer = part}};
}

}  // namespace threadvitals::http
