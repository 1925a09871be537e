#include "observer/http/page.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <string>
#include <string_view>

#include "observer/http/page_files.hpp"
#include "observer/model/spelling.hpp"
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

/// What lies between the braces of a JSON object.
std::string members_of(const std::string& object) { return object.substr(1, object.rfind('}') - 1); }

std::string name_member(const std::string& name) {
  return members_of(render::json_object(std::array{std::pair<std::string, std::string>("name", name)}));
}

std::string group_json(const model::ThreadGroup& group) {
  return '{' + name_member(group.name) + R"(,"running":)" + std::to_string(group.running) +
         R"(,"sleeping":)" + std::to_string(group.sleeping) + R"(,"uninterruptible":)" +
         std::to_string(group.uninterruptible) + R"(,"stopped":)" + std::to_string(group.stopped) +
         R"(,"cpuSeconds":)" + model::decimal_text(group.cpu_seconds, 6) + R"(,"runqueueWaitSeconds":)" +
         model::decimal_text(group.runqueue_wait_seconds, 6) + '}';
}

template <class Value>
std::string json_array(const std::vector<Value>& values, std::string (*json_of)(const Value&)) {
  std::string items;
  for (const Value& value : values) items += (items.empty() ? "" : ",") + json_of(value);
  return '[' + items + ']';
}

std::string process_json(const model::ProcessStatus& status) {
  const auto incidents = std::accumulate(status.incidents.begin(), status.incidents.end(), std::uint64_t{0});
  return '{' + name_member(status.process) + R"(,"pid":)" + std::to_string(status.pid) +
         R"(,"stacksReadable":)" + (status.stacks_readable ? "true" : "false") + R"(,"incidents":)" +
         std::to_string(incidents) + R"(,"groups":)" + json_array(status.groups, group_json) + '}';
}

/// /pools and every finding as of one moment, with the processes. `?groups` costs a pass over /proc.
Response page_status(watch::Observer& observer, const Request& request) {
  const auto processes = request.parameters.contains("groups") ? observer.scrape() : observer.status();
  if (!request.access.covers_processes(processes)) return forbidden(request);
  return {.content_type = "application/json",
          .body = R"({"version":")" THREADVITALS_VERSION R"(","processes":)" +
                  json_array(processes, process_json) + ',' + members_of(render::findings_json(processes)) +
                  ',' + members_of(render::pools_json(processes, std::chrono::system_clock::now())) + "}\n"};
}

}  // namespace

std::vector<Route> page_routes(watch::Observer& observer) {
  // The files hold no secret, but a page that could show nothing is better refused with the reason.
  const auto index = [&observer](const Request& request) {
    return request.access.covers_processes(observer.status()) ? page_file("index.html") : forbidden(request);
  };
  const auto part = [&observer](const Request& request) {
    const std::string name = request.path.substr(page_prefix.size());
    return name == "status" ? page_status(observer, request) : page_file(name);
  };
  return {
      {.path = "/", .diagnostic = true, .checks_owners = true, .answer = index},
      {.path = std::string(page_prefix) + '*', .diagnostic = true, .checks_owners = true, .answer = part}};
}

}  // namespace threadvitals::http
