#pragma once

#include <string>

namespace threadvitals::http {

/// Where a client posts to.
struct Destination {
  /// "https://alertmanager:9093".
  std::string origin;
  std::string path;
  /// For basic authentication; both are empty without it.
  std::string user;
  std::string password;
};

}  // namespace threadvitals::http
