#include "observer/http/engine/transport.hpp"

#include <openssl/err.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "observer/http/engine/codec.hpp"

namespace threadvitals::http {

Transport::Transport(base::Descriptor socket, const TlsContext* tls)
    : socket_(std::move(socket)), session_(tls != nullptr ? tls->accept(socket_.get()) : nullptr) {}

std::optional<std::size_t> Transport::read(std::span<char> into) {
  if (session_) return tls_result(SSL_read(session_.get(), into.data(), static_cast<int>(into.size())));
  return socket_result(::recv(socket_.get(), into.data(), into.size(), 0), POLLIN);
}

std::optional<std::size_t> Transport::write(std::string_view bytes) {
  bytes = bytes.substr(0, std::size_t{1} << 20);
  // OpenSSL's write may raise SIGPIPE, but at this thread alone, which never takes it.
  if (session_) return tls_result(SSL_write(session_.get(), bytes.data(), static_cast<int>(bytes.size())));
  return socket_result(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), POLLOUT);
}

void Transport::end_output() {
  if (session_) {
    SSL_shutdown(session_.get());
    ERR_clear_error();
    session_.reset();
  }
  ::shutdown(socket_.get(), SHUT_WR);
}

bool Transport::has_verified_certificate() const {
  return session_ && SSL_get0_peer_certificate(session_.get()) != nullptr &&
         SSL_get_verify_result(session_.get()) == X509_V_OK;
}

std::optional<std::size_t> Transport::socket_result(ssize_t count, short events) {
  events_ = events;
  if (count > 0) return count;
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  return std::nullopt;
}

std::optional<std::size_t> Transport::tls_result(int count) {
  if (count > 0) return count;
  const int error = SSL_get_error(session_.get(), count);
  const bool spoke_plainly = ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST;
  ERR_clear_error();
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) {
    events_ = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    return 0;
  }
  if (spoke_plainly) {
    session_.reset();
    // Closing with the request unread would reset the connection, and lose the answer.
    ::recv(socket_.get(), nullptr, max_head_bytes, MSG_TRUNC);
    const std::string refusal = serialize({}, plain_response(400, "This port speaks HTTPS, not plain HTTP."));
    ::send(socket_.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
  }
  return std::nullopt;
}

}  // namespace threadvitals::http
