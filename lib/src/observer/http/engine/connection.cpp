#include "observer/http/engine/connection.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "observer/http/engine/codec.hpp"

namespace threadvitals::http {

Connection::Connection(base::Descriptor socket, Peer peer, const Services& services)
    : services_(services),
      peer_(std::move(peer)),
      security_(services.security.current()),
      transport_(std::move(socket), security_->tls ? &*security_->tls : nullptr) {}

void Connection::advance(bool signalled) noexcept try {
  ready_ = ready_ || signalled;
  if (phase_ == Phase::answering && signalled) return enter(Phase::closed);  // It was reset.
  if (phase_ == Phase::reading && ready_) read_request();
  if (is_delayed() && Clock::now() >= exchange_->resume_at) services_.dispatcher.resume(exchange_);
  if (phase_ == Phase::answering && exchange_->answered) take_answer();
  if (phase_ == Phase::writing && ready_) write_answer();
  if (phase_ == Phase::draining && ready_) drain();
  if (Clock::now() >= deadline()) enter(Phase::closed);
} catch (const std::exception&) {
  enter(Phase::closed);
}

pollfd Connection::awaited() const {
  pollfd wish = transport_.awaited();
  // A client that gives up on a long profile must not keep its place until the end.
  if (phase_ == Phase::answering) wish.events = is_delayed() ? POLLRDHUP : 0;
  return wish;
}

Connection::Clock::time_point Connection::due() const {
  if (is_delayed()) return exchange_->resume_at;
  return ready_ && phase_ != Phase::answering ? phase_start_ : deadline();
}

void Connection::enter(Phase phase) {
  phase_ = phase;
  phase_start_ = Clock::now();
  ready_ = true;
}

Connection::Clock::time_point Connection::deadline() const {
  constexpr std::chrono::milliseconds drain_limit(2000);
  if (phase_ == Phase::answering) return Clock::time_point::max();
  return phase_start_ + (phase_ == Phase::draining ? drain_limit : services_.phase_limit);
}

void Connection::read_request() {
  std::size_t size = 0;
  while ((size = head_size(input_)) == 0) {
    std::array<char, 4096> buffer{};
    const auto count = transport_.read(buffer);
    if (!count) return enter(Phase::closed);
    ready_ = *count > 0;
    if (!ready_) return;
    input_.append(buffer.data(), *count);
  }
  exchange_ = std::make_shared<Exchange>();
  exchange_->security = services_.security.current();
  exchange_->peer = peer_;
  exchange_->authenticated = transport_.has_verified_certificate();
  // A certificate that the new configuration would refuse must not live on in an old connection.
  if (security_->tls && exchange_->security != security_) return enter(Phase::closed);
  enter(Phase::answering);
  services_.dispatcher.dispatch(exchange_, std::string_view(input_).substr(0, size));
  input_.erase(0, size);
}

void Connection::take_answer() {
  const auto exchange = std::move(exchange_);
  output_ = std::move(exchange->answer);
  body_ = std::move(exchange->body);
  written_ = 0;
  keep_alive_ = exchange->request.keep_alive;
  enter(output_.empty() ? Phase::closed : Phase::writing);
}

void Connection::write_answer() {
  while (written_ < output_.size()) {
    const auto count = transport_.write(std::string_view(output_).substr(written_));
    if (!count) return enter(Phase::closed);
    ready_ = *count > 0;
    if (!ready_) return;
    written_ += *count;
  }
  (body_ ? body_->next() : std::string()).swap(output_);
  written_ = 0;
  // One piece a turn, so that a scrape does not wait for a large answer to leave.
  if (!output_.empty()) return;
  std::string().swap(output_);
  body_.reset();
  if (!keep_alive_) transport_.end_output();
  enter(keep_alive_ ? Phase::reading : Phase::draining);
}

// Closing with input unread would reset the connection, and the client might lose the answer.
void Connection::drain() {
  std::array<char, 16384> discarded{};
  const auto count = transport_.read(discarded);
  if (!count) return enter(Phase::closed);
  ready_ = *count > 0;
}

}  // namespace threadvitals::http
