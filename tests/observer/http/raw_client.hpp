#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

#include "observer/base/descriptor.hpp"

namespace threadvitals::test {

/// A connection to a port of 127.0.0.1, for what curl will not send.
class RawClient {
 public:
  explicit RawClient(int port) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const timeval patience{.tv_sec = 60};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const sockaddr_in address{AF_INET, htons(static_cast<in_port_t>(port)), {htonl(INADDR_LOOPBACK)}};
    if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      throw std::runtime_error("cannot connect");
    }
  }

  int descriptor() const { return socket_.get(); }

  /// False once the server has dropped the connection.
  bool send(std::string_view bytes) const {
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) ==
           static_cast<ssize_t>(bytes.size());
  }

  /// Whether an answer, or the end, has arrived.
  bool readable() const {
    pollfd input{socket_.get(), POLLIN, 0};
    return ::poll(&input, 1, 0) > 0;
  }

  /// Everything up to the server's close.
  std::string read_all() const {
    std::string all;
    std::array<char, 65536> buffer{};
    ssize_t count = 0;
    while ((count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0)) > 0)
      all.append(buffer.data(), count);
    if (count < 0 && errno == EAGAIN) throw std::runtime_error("the server neither answers nor closes");
    return all;
  }

 private:
  base::Descriptor socket_;
};

inline std::string round_trip(int port, std::string_view request) {
  const RawClient client(port);
  client.send(request);
  return client.read_all();
}

inline std::string last_request(const std::string& target, const std::string& headers = "") {
  return "GET " + target + " HTTP/1.1\r\nConnection: close\r\n" + headers + "\r\n";
}

}  // namespace threadvitals::test
