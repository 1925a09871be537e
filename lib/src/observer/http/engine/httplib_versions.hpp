// All that differs between the versions of cpp-httplib, for codec.cpp.
#pragma once

#include <httplib.h>

#include <ctime>
#include <functional>
#include <string>

namespace threadvitals::http {

/// A stream that has no socket and never waits. Each version asks for only some of these members, so none
/// can say `override`.
class SocketlessStream : public httplib::Stream {
 public:
  // NOLINTBEGIN(modernize-use-override)
  bool is_readable() const { return true; }
  bool is_writable() const { return true; }    // Before 0.20.
  bool wait_readable() const { return true; }  // From 0.20.
  bool wait_writable() const { return true; }  // From 0.20.
  time_t duration() const { return 0; }        // From 0.19.
  void get_remote_ip_and_port(std::string&, int&) const {}
  void get_local_ip_and_port(std::string&, int&) const {}
  socket_t socket() const { return 0; }
  // NOLINTEND(modernize-use-override)
};

class StreamServer : public httplib::Server {
 public:
  using httplib::Server::process_request;
};

/// Reads one request from the stream and writes its response. It is a template so that only the call that
/// this version has is compiled.
template <class Server>
void serve_one_request(Server& server, httplib::Stream& stream, bool last,
                       const std::function<void(httplib::Request&)>& on_request) {
  bool closed = false;
  if constexpr (requires { server.process_request(stream, last, closed, on_request); }) {
    server.process_request(stream, last, closed, on_request);
  } else {
    // From 0.18 it also takes the remote and local addresses and ports.
    server.process_request(stream, "", 0, "", 0, last, closed, on_request);
  }
}

}  // namespace threadvitals::http
