#pragma once

#include <string>

namespace threadvitals::http {

/// Where a client posts to.
struct Destination {
  /// "https://alertmanager:9093".
  std::string origin;
  bool is_https = false;
  /// An IPv6 address has no brackets here.
  std::string host;
  int port = 0;
  std::string path;
  /// For basic authentication; both are empty without it.
  std::string user;
  std::string password;
  /// If set, `exit` calls it before it breaks off the posts.
  void (*before_exit)() = nullptr;
};

}  // namespace threadvitals::http
