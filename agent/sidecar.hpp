#pragma once

#include <unistd.h>

#include <optional>
#include <string>

#include "observer/http/alertmanager.hpp"
#include "observer/http/routes.hpp"
#include "observer/http/server.hpp"
#include "observer/watch/observer.hpp"
#include "targets/follower.hpp"
#include "targets/selection.hpp"

namespace threadvitals::agent {

struct SidecarOptions {
  Selection selection;
  /// Whoever starts the agent chooses its options, so that user is allowed even if its file has capabilities.
  http::ServerOptions server{.listen = "127.0.0.1:10075", .allowed_users = {::getuid()}};
  watch::ObserverOptions observer{.dump_directory = watch::default_dump_directory()};
  base::LogOptions log;
  std::vector<http::Destination> alertmanagers;
  bool serves = true;
};

/// What `serve` and `run` share: an observer that follows the selection, and the server in front of it.
class Sidecar {
 public:
  /// Throws, naming the cause, if it cannot listen or a PID is no live process's.
  explicit Sidecar(const SidecarOptions& options)
      : log_(options.log),
        observer_(observer_options(options), log_),
        follower_(options.selection, observer_, log_,
                  options.observer.max_dumps > 0 ? watch::anchored(options.observer.dump_directory) : "") {
    if (!options.serves) return;
    server_.emplace(logging(options.server), http::routes_of(observer_));
    observer_.set_url(http::url_for_links(*server_, options.server));
  }

  Follower& follower() { return follower_; }
  base::Log& log() { return log_; }

  /// Finds the first targets, then says where it serves them. It also takes all the descriptors that it may,
  /// so a command that is to keep the inherited limit must be started before.
  void start() {
    take_all_descriptors();
    follower_.update();
    if (server_) log_.info("serving " + server_->url());
  }

 private:
  static watch::ObserverOptions observer_options(const SidecarOptions& options) {
    watch::ObserverOptions made = options.observer;
    made.crosses_users = options.selection.host;
    http::post_to(options.alertmanagers, made.alertmanager);
    return made;
  }

  http::ServerOptions logging(http::ServerOptions options) {
    options.warn = [this](const std::string& message) { log_.warning(message); };
    return options;
  }

  base::Log log_;
  watch::Observer observer_;
  Follower follower_;
  std::optional<http::Server> server_;
};

}  // namespace threadvitals::agent
