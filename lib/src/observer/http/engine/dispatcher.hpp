#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "observer/http/engine/access_policy.hpp"
#include "observer/http/engine/peer.hpp"
#include "observer/http/engine/security.hpp"
#include "observer/http/engine/side_thread.hpp"
#include "observer/http/message.hpp"

namespace threadvitals::http {

/// One request and its answer. The connection owns it; work for one that has gone is skipped.
struct Exchange {
  Request request;
  std::shared_ptr<const Security> security;
  Peer peer;
  bool authenticated = false;

  /// Written by whichever thread answers, then published by `answered`. Empty drops the connection.
  std::string answer;
  std::atomic<bool> answered = false;
};

/// Authenticates a request, finds its route, and decides which thread answers.
class Dispatcher {
 public:
  /// `wake` is called, on any thread, when an exchange has been answered.
  Dispatcher(std::vector<Route> routes, AccessPolicy policy, std::size_t max_waiting,
             std::function<void()> wake);

  /// The exchange is answered now, or later from another thread. It waits only if none can be started.
  void dispatch(const std::shared_ptr<Exchange>& exchange, std::string_view head);

 private:
  struct SlowAnswer;
  using Step = std::function<void(const std::shared_ptr<Exchange>&)>;

  void authenticate(const std::shared_ptr<Exchange>& exchange);
  void route(const std::shared_ptr<Exchange>& exchange);
  void answer_slowly(const std::shared_ptr<Exchange>& exchange, const Route& route);
  void defer(SideThread& thread, const std::shared_ptr<Exchange>& exchange, Step step);

  const std::vector<Route> routes_;
  const AccessPolicy policy_;
  const std::function<void()> wake_;
  std::mutex mutex_;
  std::weak_ptr<SlowAnswer> last_slow_answer_;  // Guarded by `mutex_`.
  // Destroyed first, and the one that feeds the other before it.
  SideThread slow_routes_;
  SideThread password_checks_;
};

}  // namespace threadvitals::http
