#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <string>
#include <string_view>

namespace threadvitals::http {

struct ListenAddress {
  /// A name or a numeric address; empty for every interface.
  std::string host;
  int port = 0;
};

/// A port alone, like "localhost", means 127.0.0.1. Throws std::invalid_argument, quoting the text.
ListenAddress parse_listen_address(std::string_view text);

/// A socket's own address, or its peer's.
struct Endpoint {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* address() { return reinterpret_cast<sockaddr*>(&storage); }
  int port() const;
  /// An IPv4 address is given in its v4-mapped form.
  in6_addr ip() const;
  bool is_loopback() const;
  /// As in a URL. "Every interface" is given as the loopback one.
  std::string url_host() const;
};

/// Whether a Host header names this machine in a way that no DNS record can: a page from elsewhere may
/// point its own name at 127.0.0.1, but cannot choose this header.
bool is_local_host(std::string_view header);

}  // namespace threadvitals::http
