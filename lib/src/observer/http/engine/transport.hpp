#pragma once

#include <poll.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "observer/base/descriptor.hpp"
#include "observer/http/engine/socket.hpp"
#include "observer/http/engine/tls.hpp"

namespace threadvitals::http {

/// The bytes of one connection, in the clear or through TLS. No call waits.
class Transport {
 public:
  /// `tls` is null for plain HTTP.
  Transport(base::Descriptor socket, const TlsContext* tls);

  /// The bytes moved, 0 if it must wait for `awaited`, and nothing once the connection is over.
  std::optional<std::size_t> read(std::span<char> into);
  std::optional<std::size_t> write(std::string_view bytes);

  /// Tells the peer that nothing more will come. Later reads are raw.
  void end_output();

  pollfd awaited() const { return {socket_.get(), events_, 0}; }
  bool has_verified_certificate() const;

 private:
  std::optional<std::size_t> socket_result(ssize_t count, short events);
  std::optional<std::size_t> tls_result(int count);

  Socket socket_;
  TlsSession session_;
  short events_ = POLLIN;
};

}  // namespace threadvitals::http
