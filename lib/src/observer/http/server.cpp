#include "observer/http/server.hpp"

#include <unistd.h>

#include <utility>

#include "observer/http/engine.hpp"
#include "observer/http/module.hpp"

namespace threadvitals::http {

struct Server::State {
  std::unique_ptr<Engine> engine;
  pid_t owner = ::getpid();
};

Server::Server(const ServerOptions& options, std::vector<Route> routes) : state_(std::make_unique<State>()) {
  state_->engine.reset(load_engine()(options, std::move(routes)));
}

Server::~Server() {
  // A forked child has none of the engine's threads, and its locks may be held for good.
  if (::getpid() != state_->owner) {
    [[maybe_unused]] const Engine* abandoned = state_->engine.release();
  }
}

int Server::port() const { return state_->engine->port(); }

std::string Server::url() const { return state_->engine->url(); }

}  // namespace threadvitals::http
