#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "observer/http/engine/dispatcher.hpp"
#include "observer/http/engine/peer.hpp"
#include "observer/http/engine/security.hpp"
#include "observer/http/engine/transport.hpp"

namespace threadvitals::http {

/// One client, for the server's thread alone. Each phase has one deadline, however the bytes trickle.
///
///   reading -> answering -> writing -> reading, if kept alive
///                                   -> draining -> closed
class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  struct Services {
    Dispatcher& dispatcher;
    SecuritySource& security;
    std::chrono::milliseconds phase_limit;
  };

  Connection(base::Descriptor socket, Peer peer, const Services& services);

  /// Does what can be done without waiting, for at most one request. `signalled` is poll's verdict.
  void advance(bool signalled) noexcept;

  pollfd awaited() const;
  /// When to call `advance` even if poll says nothing.
  Clock::time_point due() const;

  bool closed() const { return phase_ == Phase::closed; }
  /// Whether it is we who keep the client waiting, not the other way round.
  bool answering() const { return phase_ == Phase::answering; }
  Clock::time_point phase_start() const { return phase_start_; }
  std::size_t held_bytes() const { return output_.size() + (body_ ? body_->held_bytes() : 0); }

 private:
  enum class Phase { reading, answering, writing, draining, closed };

  bool is_delayed() const { return answering() && exchange_->delayed_route != nullptr; }
  void enter(Phase phase);
  Clock::time_point deadline() const;
  void read_request();
  void take_answer();
  void write_answer();
  void drain();

  const Services& services_;
  const Peer peer_;
  /// As of the handshake. It holds the transport's TLS context.
  const std::shared_ptr<const Security> security_;
  Transport transport_;

  Phase phase_ = Phase::reading;
  Clock::time_point phase_start_ = Clock::now();
  /// False once the transport has said "wait". Until then input may lie where poll does not see it.
  bool ready_ = true;
  bool keep_alive_ = false;
  std::string input_;
  std::shared_ptr<Exchange> exchange_;
  std::string output_;
  std::size_t written_ = 0;
  /// What follows `output_`.
  std::optional<BodyReader> body_;
};

}  // namespace threadvitals::http
