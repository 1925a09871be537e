#include "observer/http/engine/listener.hpp"

#include <netinet/tcp.h>
#include <pthread.h>

#include <cerrno>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <vector>

namespace threadvitals::http {
namespace {

/// The sockets that a forked child closes. Never destroyed, since a server may outlive static objects.
struct ListeningSockets {
  std::mutex mutex;
  std::vector<Socket*> all;
};

ListeningSockets& listening_sockets() {
  static ListeningSockets* const sockets = [] {
    ::pthread_atfork([] { listening_sockets().mutex.lock(); }, [] { listening_sockets().mutex.unlock(); },
                     [] {
                       for (Socket* socket : listening_sockets().all) socket->close();
                       listening_sockets().mutex.unlock();
                     });
    return new ListeningSockets;
  }();
  return *sockets;
}

void set_option(const base::Descriptor& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

base::Descriptor listen_on(const addrinfo& address) {
  base::Descriptor socket(::socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return socket;
  // On Linux this passes over the last run's closed connections, but never over a live listener.
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  if (address.ai_family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (::bind(socket.get(), address.ai_addr, address.ai_addrlen) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    socket.reset();
  }
  return socket;
}

std::string explain_listen_error(int error) {
  switch (error) {
    case EADDRINUSE:
      return "address already in use. Choose another port, or stop the program that has it.";
    case EADDRNOTAVAIL:
      return "this machine has no such address. Use :PORT for every interface.";
    case EACCES:
      return "permission denied. Ports below 1024 need root or CAP_NET_BIND_SERVICE.";
    default:
      return std::generic_category().message(error) + '.';
  }
}

base::Descriptor listen_on(const ResolvedAddress& address) {
  const std::string failure = "cannot listen on " + address.text + ": ";
  // IPv6's "every interface" covers IPv4 too; for a name, more clients reach its IPv4 address.
  int error = 0;
  for (const int family :
       address.is_every_interface ? std::vector{AF_INET6, AF_INET} : std::vector{AF_INET, AF_INET6}) {
    for (const addrinfo* candidate = address.candidates.get(); candidate != nullptr;
         candidate = candidate->ai_next) {
      if (candidate->ai_family != family) continue;
      if (base::Descriptor socket = listen_on(*candidate)) return socket;
      error = errno;
      if (error == EADDRINUSE) throw std::runtime_error(failure + explain_listen_error(error));
    }
  }
  throw std::runtime_error(failure + explain_listen_error(error));
}

}  // namespace

ResolvedAddress resolve_listen_address(const std::string& text) {
  const ListenAddress address = parse_listen_address(text);
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int lookup = ::getaddrinfo(address.host.empty() ? nullptr : address.host.c_str(),
                                   std::to_string(address.port).c_str(), &hints, &found);
  if (lookup != 0) throw std::runtime_error("cannot listen on " + text + ": " + ::gai_strerror(lookup) + '.');
  return {text, address.host.empty(), std::shared_ptr<addrinfo>(found, ::freeaddrinfo)};
}

Listener::Listener(const ResolvedAddress& address) : socket_(listen_on(address)) {
  ::getsockname(socket_.get(), endpoint_.address(), &endpoint_.size);
  const std::lock_guard lock(listening_sockets().mutex);
  listening_sockets().all.push_back(&socket_);
}

Listener::~Listener() {
  const std::lock_guard lock(listening_sockets().mutex);
  std::erase(listening_sockets().all, &socket_);
  socket_.end();
}

base::Descriptor Listener::accept(Endpoint& peer) const {
  const base::StandardNumbersHeld held;
  return base::Descriptor(::accept4(socket_.get(), peer.address(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

}  // namespace threadvitals::http
