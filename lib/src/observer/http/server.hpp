// The HTTP server of a Monitor or of the agent.
//
//   http::Server server({.listen = "127.0.0.1:10074"}, http::routes_of(observer));
//
// One thread polls every connection. Others exist only while a slow route or a password check runs.
// None takes the host's signals.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "observer/http/message.hpp"

namespace threadvitals::http {

struct ServerOptions {
  /// "127.0.0.1:10074", "[::1]:10074", "localhost:10074", or ":10074" for every interface.
  /// Port 0 picks a free one.
  std::string listen;
  /// The Prometheus exporter toolkit's YAML, for TLS and passwords; empty for neither.
  std::string web_config_file;
  /// Gives dumps, pools and incidents to any peer, also without authentication.
  bool remote_diagnostics = false;
  /// Local users who may see dumps, pools and incidents, besides root and the server's own user.
  std::vector<uid_t> allowed_users;
  /// Told of trouble while serving, such as a changed web configuration that is invalid. Must not wait.
  std::function<void(const std::string&)> warn;
  /// For a whole request to arrive, and again for a whole response to leave.
  std::chrono::milliseconds deadline{30'000};
  /// If set, it runs the step that opens the sockets and starts the thread, which are then in its table of
  /// descriptors. What may need the loader's lock, which the caller may hold, is done before.
  std::function<void(const std::function<void()>&)> run_opening;
};

class Server {
 public:
  /// Serves from now on. Throws std::invalid_argument for a malformed address, and otherwise
  /// std::runtime_error; the message names the address or the file, the cause and the next step.
  Server(const ServerOptions& options, std::vector<Route> routes);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Drops every connection, and waits only for a route that is running.
  /// A forked child does not hold the port, and there this does nothing.
  ~Server();

  /// Any thread may call these.
  int port() const;
  /// Where a client on this machine finds it: "http://127.0.0.1:10074".
  std::string url() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace threadvitals::http
