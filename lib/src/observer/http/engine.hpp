// The seam between the library and its HTTP module.
//
// Everything that needs cpp-httplib, OpenSSL or yaml-cpp is in engine/, which is loaded with RTLD_LOCAL:
// a host may have other versions of those, and must never come to call ours.
#pragma once

#include <string>
#include <vector>

#include "observer/http/destination.hpp"
#include "observer/http/server.hpp"

namespace threadvitals::http {

/// A running server; see `Server`.
class Engine {
 public:
  virtual ~Engine() = default;
  virtual int port() const = 0;
  virtual std::string url() const = 0;
};

/// The module's export `threadvitals_http_start`. The caller owns the result.
using StartEngine = Engine*(const ServerOptions& options, std::vector<Route> routes);

/// Its other export, `threadvitals_http_post`. Leaves `failure` empty if the answer's status is 2xx.
using PostJson = void(const Destination& destination, const std::string& json, std::string& failure);

}  // namespace threadvitals::http
