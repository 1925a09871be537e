#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <vector>

#include "observer/http/engine/web_config.hpp"

namespace threadvitals::http {

template <auto release>
struct Releaser {
  template <class Object>
  void operator()(Object* object) const {
    release(object);
  }
};

using TlsSession = std::unique_ptr<SSL, Releaser<SSL_free>>;

/// The server's side of TLS. It must outlive its sessions.
class TlsContext {
 public:
  /// Throws std::runtime_error, naming the certificate, key or setting at fault.
  explicit TlsContext(const TlsConfig& config);
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;

  /// The handshake happens within the first reads.
  TlsSession accept(int socket) const;

 private:
  void verify_clients(const TlsConfig& config);
  static int check_client(X509_STORE_CTX* chain, void* self);

  std::unique_ptr<SSL_CTX, Releaser<SSL_CTX_free>> context_;
  std::vector<std::string> allowed_sans_;
};

}  // namespace threadvitals::http
