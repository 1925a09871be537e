// The server's one thread, and the module's entry.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <list>
#include <system_error>
#include <thread>
#include <utility>

#include "observer/base/own_thread.hpp"
#include "observer/http/engine.hpp"
#include "observer/http/engine/codec.hpp"
#include "observer/http/engine/connection.hpp"
#include "observer/http/engine/listener.hpp"
#include "observer/http/engine/peer.hpp"

namespace threadvitals::http {
namespace {

using Clock = Connection::Clock;

constexpr std::chrono::milliseconds retry_pause(100);
/// Nothing can wake a thread whose descriptors have been closed under it.
constexpr std::chrono::seconds longest_poll(1);

/// The descriptors may be the host's, so we take only a small share of them.
std::size_t connection_limit() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::clamp<std::size_t>(descriptors.rlim_cur / 8, 8, 128);
}

base::Descriptor make_event() { return base::Descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)); }

class PollLoop final : public Engine {
 public:
  PollLoop(const ServerOptions& options, std::vector<Route> routes, SecuritySource security,
           const ResolvedAddress& address)
      : warn_(options.warn),
        security_(std::move(security)),
        scheme_(security_.current()->tls ? "https://" : "http://"),
        listener_(address),
        // Both queues full and running still leave connections to take a scrape on.
        dispatcher_(std::move(routes), {options.remote_diagnostics, options.allowed_users},
                    max_connections_ / 4, [this] { wake(); }),
        services_{dispatcher_, security_, options.deadline} {
    if (!wake_) throw std::system_error(errno, std::generic_category(), "cannot serve " + options.listen);
    const bool needs_peers = !options.remote_diagnostics && options.web_config_file.empty();
    if (const std::string problem = peers_.problem(); needs_peers && !problem.empty() && warn_) {
      warn_("dumps will be refused to every local user, because " + problem + '.');
    }
    thread_ = base::start_own_thread("tv-http", [this] { serve(); });
  }

  ~PollLoop() override {
    stopping_ = true;
    wake();
    thread_.join();
    if (has_descriptors()) return;
    spare_.release();
    wake_.release();
  }

  int port() const override { return listener_.endpoint().port(); }

  std::string url() const override {
    return scheme_ + listener_.endpoint().url_host() + ':' + std::to_string(port());
  }

 private:
  /// False once the host has closed them, as with `closefrom`. Their numbers are then not ours to touch.
  bool has_descriptors() const { return !descriptors_lost_ && listener_.is_intact(); }

  void wake() const {
    if (has_descriptors()) ::eventfd_write(wake_.get(), 1);
  }

  void serve() {
    while (!stopping_) {
      try {
        take_turn();
      } catch (const std::exception&) {
        // Out of memory or descriptors: give back what we hold, and let the host recover.
        connections_.clear();
        std::this_thread::sleep_for(retry_pause);
      }
    }
  }

  void take_turn() {
    const bool accepting = Clock::now() >= accept_after_;
    std::vector<pollfd> polled{{wake_.get(), POLLIN, 0},
                               {accepting ? listener_.descriptor() : -1, POLLIN, 0}};
    Clock::time_point due = accepting ? Clock::now() + longest_poll : accept_after_;
    for (const Connection& connection : connections_) {
      polled.push_back(connection.awaited());
      due = std::min(due, connection.due());
    }
    if (::poll(polled.data(), polled.size(), milliseconds_until(due)) < 0 && errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "poll");
    }
    if ((polled[0].revents & POLLNVAL) != 0 || !listener_.is_intact()) {
      descriptors_lost_ = true;
      stopping_ = true;
      if (warn_) {
        warn_("no longer serving " + url() +
              ": the program has closed the server's descriptors. Make the Monitor after it does that.");
      }
      return;
    }
    if (eventfd_t count = 0; polled[0].revents != 0) ::eventfd_read(wake_.get(), &count);

    auto verdict = polled.begin() + 2;
    for (Connection& connection : connections_) connection.advance((verdict++)->revents != 0);
    connections_.remove_if([](const Connection& connection) { return connection.closed(); });
    limit_held_bytes();
    if (polled[1].revents != 0) accept();
    if (!spare_) spare_ = make_event();
  }

  static int milliseconds_until(Clock::time_point due) {
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(due - Clock::now());
    return static_cast<int>(std::max<std::int64_t>(wait.count(), 0));
  }

  /// One a turn, so that a flood of connections cannot push out a new one before it has been read.
  void accept() {
    Endpoint remote;
    base::Descriptor socket = listener_.accept(remote);
    if (!socket && (errno == EMFILE || errno == ENFILE)) {
      if (!drop_longest_waiting(0)) spare_.reset();
      socket = listener_.accept(remote);
    }
    if (!socket) {
      if (errno != EAGAIN && errno != ECONNABORTED) accept_after_ = Clock::now() + retry_pause;
      return;
    }
    if (connections_.size() >= max_connections_ && !drop_longest_waiting(0)) return;
    Peer peer = peers_.identify(socket.get(), remote);
    connections_.emplace_back(std::move(socket), std::move(peer), services_);
  }

  /// Makes room at the cost of the client that has kept us waiting longest, never of the newcomer:
  /// silent connections then cannot lock a scrape out.
  bool drop_longest_waiting(std::size_t holding_at_least) {
    auto oldest = connections_.end();
    for (auto next = connections_.begin(); next != connections_.end(); ++next) {
      if (next->answering() || next->held_bytes() < holding_at_least) continue;
      if (oldest == connections_.end() || next->phase_start() < oldest->phase_start()) oldest = next;
    }
    if (oldest == connections_.end()) return false;
    connections_.erase(oldest);
    return true;
  }

  void limit_held_bytes() {
    do {
      std::size_t bytes = 0;
      std::size_t holders = 0;
      for (const Connection& connection : connections_) {
        bytes += connection.held_bytes();
        holders += connection.held_bytes() > 0 ? 1 : 0;
      }
      if (bytes <= max_held_bytes || holders == 1) return;
    } while (drop_longest_waiting(1));
  }

  const std::function<void(const std::string&)> warn_;
  const std::size_t max_connections_ = connection_limit();
  SecuritySource security_;
  const std::string scheme_;
  Listener listener_;
  PeerFinder peers_;
  /// Given up for a connection when the host has run out of descriptors, which is when it needs us.
  base::Descriptor spare_ = make_event();
  base::Descriptor wake_ = make_event();
  std::atomic<bool> descriptors_lost_ = false;
  Dispatcher dispatcher_;
  const Connection::Services services_;
  std::list<Connection> connections_;
  Clock::time_point accept_after_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace
}  // namespace threadvitals::http

extern "C" [[gnu::visibility("default")]] threadvitals::http::Engine* threadvitals_http_start(
    const threadvitals::http::ServerOptions& options, std::vector<threadvitals::http::Route> routes) {
  using namespace threadvitals::http;
  const threadvitals::base::StandardNumbersHeld held;
  SecuritySource security(options.web_config_file, options.warn);
  const ResolvedAddress address = resolve_listen_address(options.listen);
  prepare_codec();
  Engine* engine = nullptr;
  const auto open = [&] { engine = new PollLoop(options, std::move(routes), std::move(security), address); };
  options.run_opening ? options.run_opening(open) : open();
  return engine;
}
