#pragma once

#include <sys/types.h>

#include <string>

#include "http/engine/address.hpp"
#include "proc/descriptor.hpp"

namespace threadvitals::http {

/// A listening socket that never blocks, shares its port with no one, and stays out of child processes:
/// a worker that outlived its parent would otherwise keep the port from the restarted service.
class Listener {
 public:
  /// Throws, naming the address.
  explicit Listener(const std::string& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int descriptor() const { return socket_.get(); }
  const Endpoint& endpoint() const { return endpoint_; }

  /// False once the host has closed the descriptor, whose number may by now be that of a file of its own.
  /// Any thread may call this.
  bool is_intact() const;

  /// Closes the socket, if it is intact.
  void close();

  /// None, with the reason in `errno`, if no connection waits or none can be taken.
  proc::Descriptor accept(Endpoint& peer) const;

 private:
  proc::Descriptor socket_;
  ino_t inode_;
  Endpoint endpoint_;
};

}  // namespace threadvitals::http
