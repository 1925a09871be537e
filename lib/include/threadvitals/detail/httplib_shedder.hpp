// Turns connections away for a cpp-httplib whose TaskQueue cannot refuse one. Not for applications.
//
// There the socket is hidden inside the function that serves it, and dropping the function would leak it. So
// the function is run after all, on a spare thread, where a pre-routing handler answers 503.
#pragma once

#include <httplib.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <threadvitals/thread_pool.hpp>

namespace threadvitals::detail {

/// void in Debian 12's cpp-httplib 0.11, and bool in later ones.
using EnqueueResult = decltype(std::declval<httplib::TaskQueue&>().enqueue({}));

// A server has one pre-routing handler, with a setter and no getter. Replacing the host's could switch off
// its authentication, so ours has to be put in front of it. An explicit instantiation may name a private
// member. Only the versions that return void are reached into, and those will not change.
struct NoServer {
  httplib::Server::HandlerWithResponse pre_routing_handler_;
};
using ServerToShedFor = std::conditional_t<std::is_void_v<EnqueueResult>, httplib::Server, NoServer>;
inline httplib::Server::HandlerWithResponse& pre_routing_handler_of(ServerToShedFor& server);
template <auto Member>
struct PreRoutingAccess {
  friend httplib::Server::HandlerWithResponse& pre_routing_handler_of(ServerToShedFor& server) {
    return server.*Member;
  }
};
template struct PreRoutingAccess<&ServerToShedFor::pre_routing_handler_>;

/// Lives while the server listens, and is used by the listening thread alone.
class Shedder {
 public:
  Shedder(ServerToShedFor& server, std::string_view pool)
      : name_(std::string(pool.substr(0, 190)) + "-shed"), handler_(pre_routing_handler_of(server)) {
    handler_ = Gate{handler_};
  }
  Shedder(const Shedder&) = delete;
  Shedder& operator=(const Shedder&) = delete;
  ~Shedder() {
    spare_.reset();
    if (Gate* gate = handler_.target<Gate>()) handler_ = std::exchange(gate->hosts, nullptr);
  }

  /// If the spare threads fall behind too, this thread answers, and new connections wait in the kernel.
  void shed(const std::function<void()>& serve) {
    const auto refuse = [serve] {
      shedding_ = true;
      serve();
      shedding_ = false;
    };
    if (!spare_) {
      // Several, because a client that says nothing holds one until httplib's timeout.
      PoolOptions options = PoolOptions::eager(name_, 0, 4, 128);
      options.exhausted_after = {};
      spare_.emplace(std::move(options));
    }
    if (!spare_->try_execute("answer 503", refuse)) refuse();
  }

 private:
  struct Gate {
    httplib::Server::HandlerResponse operator()(const httplib::Request& request,
                                                httplib::Response& response) const {
      if (!shedding_) return hosts ? hosts(request, response) : httplib::Server::HandlerResponse::Unhandled;
      static constexpr std::string_view body = "The server is busy.\n";
      response.status = 503;
      response.set_header("Connection", "close");
      // httplib does not act on that header, but hangs up when a provider fails, here after the last byte.
      response.set_content_provider(body.size(), "text/plain",
                                    [](std::size_t offset, std::size_t size, httplib::DataSink& sink) {
                                      const auto part = body.substr(std::min(offset, body.size()), size);
                                      sink.write(part.data(), part.size());
                                      return false;
                                    });
      return httplib::Server::HandlerResponse::Handled;
    }

    httplib::Server::HandlerWithResponse hosts;
  };

  static inline thread_local bool shedding_ = false;

  const std::string name_;
  httplib::Server::HandlerWithResponse& handler_;
  std::optional<ThreadPool> spare_;
};

}  // namespace threadvitals::detail
