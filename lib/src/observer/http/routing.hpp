// From a request to its answer: the steps that the server and `Monitor::handle` share.
#pragma once

#include <algorithm>
#include <exception>
#include <string>
#include <vector>

#include "observer/http/message.hpp"

namespace threadvitals::http {

/// Null if there is none. Takes any trailing slash off the request's path.
inline const Route* find_route(const std::vector<Route>& routes, Request& request) {
  std::string& path = request.path;
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  const auto found = std::find_if(routes.begin(), routes.end(), [&](const Route& route) {
    return route.path.ends_with('*') ? path.starts_with(route.path.substr(0, route.path.size() - 1))
                                     : path == route.path;
  });
  return found != routes.end() ? &*found : nullptr;
}

inline Response not_found(const std::vector<Route>& routes) {
  std::string sentence = "There is no such page. There are:";
  for (const Route& route : routes) sentence += ' ' + route.path;
  return plain_response(404, sentence);
}

/// Gives `take` the body piece by piece, and returns the rest of the answer. If that fails, the result is an
/// error with a body of its own, and the pieces are void.
inline Response run_route(const Route& route, const Request& request,
                          const std::function<void(std::string_view)>& take) try {
  Response response = route.answer(request);
  response.write_body ? std::exchange(response.write_body, {})(take) : take(response.body);
  // An assignment would keep the memory.
  std::string().swap(response.body);
  return response;
} catch (const TooLarge& error) {
  return plain_response(400, error.what());
} catch (const std::exception& error) {
  return plain_response(500, error.what());
}

/// Adds those of the response's headers, and of every answer's, that are not there yet.
inline void add_headers(Headers& headers, const Response& response) {
  const auto add = [&](const std::string& name, const std::string& value) {
    if (std::ranges::count(headers, name, &Headers::value_type::first) == 0)
      headers.emplace_back(name, value);
  };
  for (const auto& [name, value] : response.headers) add(name, value);
  add("X-Content-Type-Options", "nosniff");
  add("Cache-Control", "no-store");
}

}  // namespace threadvitals::http
