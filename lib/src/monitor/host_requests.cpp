#include "monitor/host_requests.hpp"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <thread>

#include "observer/base/fields.hpp"
#include "observer/base/memory_loan.hpp"
#include "observer/http/routing.hpp"
#include "plain_text.hpp"

namespace threadvitals::monitor {
namespace {

/// The host gets the body whole, and a string that grows takes twice its size for a moment.
constexpr std::size_t most_body_bytes = std::size_t{32} << 20;

http::Request request_for(std::string_view target) {
  http::Request request{.method = "GET", .access = {.unrestricted = true}};
  target = target.substr(0, target.find('#'));
  request.path = percent_decoded(base::take_until(target, '?'));
  // A host may take the slash off with its prefix.
  if (!request.path.starts_with('/')) request.path.insert(0, 1, '/');
  std::string query(target);
  std::ranges::replace(query, '+', ' ');
  for (std::string_view rest = query; !rest.empty();) {
    std::string_view value = base::take_until(rest, '&');
    const std::string name = percent_decoded(base::take_until(value, '='));
    const std::pair<const std::string, std::string> parameter(name, percent_decoded(value));
    if (std::ranges::count(request.parameters, parameter) == 0) request.parameters.insert(parameter);
  }
  return request;
}

http::Response whole_answer(const http::Route& route, const http::Request& request) {
  std::string body;
  http::Response response = http::run_route(route, request, [&](std::string_view piece) {
    if (body.size() + piece.size() > most_body_bytes) throw http::TooLarge("32 MiB");
    body += piece;
  });
  if (response.body.empty()) response.body = std::move(body);
  return response;
}

}  // namespace

void HostRequests::close() {
  const std::lock_guard lock(running_);
  is_closed_ = true;
}

http::Response HostRequests::answer(const TableThread& table, std::string_view target) {
  // As on our own server.
  constexpr std::size_t most_target_bytes = 8192;
  if (target.size() > most_target_bytes) return http::plain_response(414, "The target is longer than 8 KiB.");
  http::Request request = request_for(target);
  http::Response response;
  const http::Route* route = nullptr;
  std::chrono::milliseconds delay{};
  table.call([&] {
    route = http::find_route(routes_, request);
    if (route == nullptr || !route->slow) {
      response = route != nullptr ? whole_answer(*route, request) : http::not_found(routes_);
    } else if (route->delay) {
      delay = route->delay(request);
    }
  });
  if (route == nullptr || !route->slow) return response;

  std::this_thread::sleep_for(delay);
  const auto run = [&] {
    const std::lock_guard lock(running_);
    if (is_closed_) throw TableThread::Finished();
    const base::MemoryLoan loan;
    response = whole_answer(*route, request);
  };
  const std::lock_guard lock(turn_);
  try {
    table.call_aside("tv-http-slow", run);
  } catch (const std::system_error&) {
    // A host that has run out of threads is one whose dump is wanted.
    table.call(run);
  }
  return response;
}

}  // namespace threadvitals::monitor
