#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "observer/http/engine/access_policy.hpp"
#include "observer/http/engine/packed_body.hpp"
#include "observer/http/engine/peer.hpp"
#include "observer/http/engine/security.hpp"
#include "observer/http/engine/side_thread.hpp"
#include "observer/http/message.hpp"

namespace threadvitals::http {

/// A response, whose body is packed instead if it is large.
struct Prepared {
  Response response;
  std::shared_ptr<const PackedBody> packed;
};

/// One request and its answer. The connection owns it; work for one that has gone is skipped.
struct Exchange {
  Request request;
  std::shared_ptr<const Security> security;
  Peer peer;
  bool authenticated = false;

  /// Written by whichever thread answers, then published by `answered`. Empty drops the connection.
  std::string answer;
  /// A large answer's body, which follows its head.
  std::optional<BodyReader> body;
  std::atomic<bool> answered = false;

  /// A request whose route has a delay. The others are written first, then published by `delayed_route`.
  std::chrono::steady_clock::time_point resume_at;
  std::shared_ptr<const int> delay_ticket;
  std::atomic<const Route*> delayed_route = nullptr;
};

/// Authenticates a request, finds its route, and decides which thread answers.
class Dispatcher {
 public:
  /// `wake` is called, on any thread, when an exchange has been answered.
  Dispatcher(std::vector<Route> routes, AccessPolicy policy, std::size_t max_waiting,
             std::function<void()> wake);

  /// The exchange is answered now, or later from another thread. It waits only if none can be started.
  void dispatch(const std::shared_ptr<Exchange>& exchange, std::string_view head);

  /// Goes on with an exchange that has a `delayed_route`, once its time has come.
  void resume(const std::shared_ptr<Exchange>& exchange);

 private:
  struct SlowAnswer;
  using Step = std::function<void(const std::shared_ptr<Exchange>&)>;

  void authenticate(const std::shared_ptr<Exchange>& exchange);
  void route(const std::shared_ptr<Exchange>& exchange);
  void postpone(Exchange& exchange, const Route& route, std::chrono::milliseconds delay);
  void answer_slowly(const std::shared_ptr<Exchange>& exchange, const Route& route);
  void defer(SideThread& thread, const std::shared_ptr<Exchange>& exchange, Step step);

  const std::vector<Route> routes_;
  const AccessPolicy policy_;
  const std::function<void()> wake_;
  const std::size_t max_delayed_;
  std::mutex mutex_;
  /// Each delayed exchange holds a copy, so one whose client has gone frees its place. Copied under `mutex_`.
  const std::shared_ptr<const int> delay_ticket_ = std::make_shared<const int>();
  std::weak_ptr<SlowAnswer> last_slow_answer_;  // Guarded by `mutex_`.
  // Destroyed first, and the one that feeds the other before it.
  SideThread slow_routes_;
  SideThread password_checks_;
};

}  // namespace threadvitals::http
