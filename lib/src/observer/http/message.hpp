#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "observer/http/access.hpp"

namespace threadvitals::http {

/// What the server needs of a request's head. The path and the parameters are decoded, so any bytes.
struct Request {
  std::string method;
  std::string path;
  std::multimap<std::string, std::string> parameters;
  std::string host;
  std::string accept;
  std::string authorization;
  bool accepts_gzip = false;
  bool keep_alive = false;
  Access access;
};

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Response {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  Headers headers;
  /// If set, it gives the body piece by piece, in place of `body`, which a large answer would hold whole.
  std::function<void(const std::function<void(std::string_view)>&)> write_body;
};

/// A response whose body is one sentence for a person.
inline Response plain_response(int status, const std::string& sentence) {
  return {.status = status, .body = sentence + '\n'};
}

inline Response forbidden(const Request& request) { return plain_response(403, request.access.refusal()); }

/// Refuses an answer that would take too much of the host's memory.
struct TooLarge : std::runtime_error {
  explicit TooLarge(const std::string& limit)
      : std::runtime_error("The answer would be larger than " + limit +
                           ". Ask for less, with process=, pool= or since=, or try another format.") {}
};

struct Route {
  /// With a trailing `*`, every path that starts with what comes before it.
  std::string path;
  /// Shows code or addresses, so it is only for requests with unrestricted access.
  bool diagnostic = false;
  /// A diagnostic route that also takes other local users' requests. `answer` must then refuse them unless
  /// `Access::covers` the owner of all that it shows.
  bool checks_owners = false;
  /// May take long, so it runs beside the server's thread. Other routes must never wait.
  bool slow = false;
  /// An exception becomes a 500 with its message.
  std::function<Response(const Request&)> answer;
  /// If set, how long a request for a slow route is kept waiting before it is answered, as for a profile of
  /// the next seconds. That takes no thread. It must not wait or throw.
  std::function<std::chrono::milliseconds(const Request&)> delay;
};

}  // namespace threadvitals::http
