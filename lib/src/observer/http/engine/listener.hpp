#pragma once

#include <netdb.h>

#include <memory>
#include <string>

#include "observer/base/descriptor.hpp"
#include "observer/http/engine/address.hpp"
#include "observer/http/engine/socket.hpp"

namespace threadvitals::http {

struct ResolvedAddress {
  std::string text;
  bool is_every_interface = false;
  std::shared_ptr<const addrinfo> candidates;
};

/// Throws, naming the address.
ResolvedAddress resolve_listen_address(const std::string& text);

/// A listening socket that never blocks, shares its port with no one, and stays out of child processes:
/// a worker that outlived its parent would otherwise keep the port from the restarted service.
class Listener {
 public:
  /// Throws, naming the address.
  explicit Listener(const ResolvedAddress& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int descriptor() const { return socket_.get(); }
  const Endpoint& endpoint() const { return endpoint_; }

  bool is_intact() const { return socket_.is_intact(); }

  /// None, with the reason in `errno`, if no connection waits or none can be taken.
  base::Descriptor accept(Endpoint& peer) const;

 private:
  Socket socket_;
  Endpoint endpoint_;
};

}  // namespace threadvitals::http
