#include "observer/http/engine/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "observer/base/memory_loan.hpp"
#include "observer/http/engine/codec.hpp"
#include "observer/http/routing.hpp"

namespace threadvitals::http {
namespace {

void finish(Exchange& exchange, Response response,
            const std::shared_ptr<const PackedBody>& packed = nullptr) {
  Headers headers = exchange.security->headers;
  add_headers(headers, response);
  if (packed) {
    const bool as_gzip = std::exchange(exchange.request.accepts_gzip, false);
    if (as_gzip) headers.emplace_back("Content-Encoding", "gzip");
    headers.emplace_back("Content-Length",
                         std::to_string(as_gzip ? packed->packed_bytes : packed->plain_bytes));
    if (exchange.request.method != "HEAD") exchange.body.emplace(packed, !as_gzip);
  }
  response.headers = std::move(headers);
  exchange.answer = serialize(exchange.request, std::move(response));
  exchange.answered = true;
}

/// Packs the body if it is large.
Prepared answer_of(const Route& route, const Request& request) {
  constexpr std::size_t most_plain_bytes = std::size_t{256} << 10;
  std::optional<BodyPacker> packer;
  std::string plain;
  const auto add = [&](std::string_view piece) {
    if (!packer && plain.size() + piece.size() > most_plain_bytes)
      packer.emplace().add(std::exchange(plain, {}));
    packer ? packer->add(piece) : static_cast<void>(plain += piece);
  };
  Response response = run_route(route, request, add);
  if (!response.body.empty()) return {std::move(response)};
  response.body = std::move(plain);
  try {
    return {std::move(response), packer ? std::make_shared<const PackedBody>(packer->finish()) : nullptr};
  } catch (const TooLarge& error) {
    return {plain_response(400, error.what())};
  }
}

Response unauthorized() {
  Response response =
      plain_response(401, "This server needs a user name and password from its web configuration.");
  response.headers = {{"WWW-Authenticate", R"(Basic realm="threadvitals", charset="UTF-8")"}};
  return response;
}

Response too_busy() {
  Response response = plain_response(503, "Too many requests are waiting. Try again.");
  response.headers = {{"Retry-After", "1"}};
  return response;
}

}  // namespace

/// Equal requests with equal access that wait together get one answer, begun after the last of them arrived.
struct Dispatcher::SlowAnswer {
  Request request;
  std::atomic<bool> begun = false;
  Prepared answer;
};

Dispatcher::Dispatcher(std::vector<Route> routes, AccessPolicy policy, std::size_t max_waiting,
                       std::function<void()> wake)
    : routes_(std::move(routes)),
      policy_(std::move(policy)),
      wake_(std::move(wake)),
      max_delayed_(std::max<std::size_t>(max_waiting / 2, 1)),
      slow_routes_("tv-http-slow", max_waiting),
      password_checks_("tv-http-auth", max_waiting) {}

void Dispatcher::dispatch(const std::shared_ptr<Exchange>& exchange, std::string_view head) {
  auto parsed = parse_request(head);
  if (auto* refusal = std::get_if<Response>(&parsed)) return finish(*exchange, std::move(*refusal));
  exchange->request = std::get<Request>(std::move(parsed));
  if (exchange->security->passwords.empty()) return route(exchange);
  authenticate(exchange);
}

void Dispatcher::authenticate(const std::shared_ptr<Exchange>& exchange) {
  const auto credentials = parse_credentials(exchange->request.authorization);
  if (!credentials) return finish(*exchange, unauthorized());
  const Step check = [this, credentials = *credentials](const std::shared_ptr<Exchange>& asking) {
    asking->authenticated = asking->security->passwords.verify(credentials);
    if (!asking->authenticated) return finish(*asking, unauthorized());
    route(asking);
  };
  // A known scraper does not queue behind someone who is guessing.
  if (exchange->security->passwords.remembered(*credentials)) return check(exchange);
  defer(password_checks_, exchange, check);
}

void Dispatcher::route(const std::shared_ptr<Exchange>& exchange) {
  const Route* const found = find_route(routes_, exchange->request);
  if (found == nullptr) return finish(*exchange, not_found(routes_));

  Access& access = exchange->request.access;
  access = policy_.access_of(exchange->peer, exchange->request.host, exchange->authenticated);
  const bool admitted = !found->diagnostic || access.unrestricted || (found->checks_owners && access.user);
  if (!admitted) return finish(*exchange, forbidden(exchange->request));
  const auto delay = found->delay ? found->delay(exchange->request) : std::chrono::milliseconds(0);
  if (delay.count() > 0) return postpone(*exchange, *found, delay);
  if (found->slow) return answer_slowly(exchange, *found);
  Prepared answer = answer_of(*found, exchange->request);
  finish(*exchange, std::move(answer.response), answer.packed);
}

void Dispatcher::postpone(Exchange& exchange, const Route& route, std::chrono::milliseconds delay) {
  const std::lock_guard lock(mutex_);
  // They hold connections, which a scrape needs too.
  if (static_cast<std::size_t>(delay_ticket_.use_count()) > max_delayed_) return finish(exchange, too_busy());
  exchange.delay_ticket = delay_ticket_;
  exchange.resume_at = std::chrono::steady_clock::now() + delay;
  exchange.delayed_route = &route;
}

void Dispatcher::resume(const std::shared_ptr<Exchange>& exchange) {
  const Route& route = *exchange->delayed_route.exchange(nullptr);
  exchange->delay_ticket.reset();
  answer_slowly(exchange, route);
}

void Dispatcher::answer_slowly(const std::shared_ptr<Exchange>& exchange, const Route& route) {
  const Request& request = exchange->request;
  const std::lock_guard lock(mutex_);
  auto shared = last_slow_answer_.lock();
  if (!shared || shared->begun || shared->request.path != request.path ||
      shared->request.parameters != request.parameters || shared->request.accept != request.accept ||
      shared->request.access != request.access) {
    shared = std::make_shared<SlowAnswer>();
    shared->request = request;
    last_slow_answer_ = shared;
  }
  defer(slow_routes_, exchange, [shared, &route](const std::shared_ptr<Exchange>& asking) {
    const base::MemoryLoan loan;
    if (!shared->begun.exchange(true)) shared->answer = answer_of(route, shared->request);
    finish(*asking, shared->answer.response, shared->answer.packed);
  });
}

void Dispatcher::defer(SideThread& thread, const std::shared_ptr<Exchange>& exchange, Step step) {
  const bool queued = thread.try_run([this, waiting = std::weak_ptr(exchange), step = std::move(step)] {
    const auto asking = waiting.lock();
    if (!asking) return;
    try {
      step(asking);
    } catch (const std::exception&) {
      asking->answered = true;
    }
    wake_();
  });
  if (!queued) finish(*exchange, too_busy());
}

}  // namespace threadvitals::http
