// A backend that can be made to hang, and clients for the servers in front of it. All are on loopback.
#pragma once

#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <sys/socket.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <random>
#include <thread>

#include "observer/base/descriptor.hpp"
#include "support/contains.hpp"

namespace threadvitals::test {

inline sockaddr_in loopback(int port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

/// Takes connections and their requests into the kernel's queue, and never answers.
struct SilentBackend {
  SilentBackend() {
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    REQUIRE(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(::listen(socket.get(), 256) == 0);
    ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
    port = std::to_string(ntohs(address.sin_port));
  }

  base::Descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string port;
};

/// A port that nothing else is given while this lasts, and that a server with SO_REUSEADDR can listen on.
struct ReservedPort {
  ReservedPort() {
    const int yes = 1;
    ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    REQUIRE(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
    ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
    text = std::to_string(ntohs(address.sin_port));
  }

  base::Descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string text;
};

/// Empty if the port refuses. With SOCK_NONBLOCK it sends nothing, and does not wait for room in the queue.
inline base::Descriptor send_to(const std::string& port, const std::string& request, int flags = 0) {
  base::Descriptor client(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  const timeval patience{.tv_sec = 60, .tv_usec = 0};
  ::setsockopt(client.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const sockaddr_in address = loopback(std::stoi(port));
  const bool is_connected =
      ::connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  if (is_connected) ::send(client.get(), request.data(), request.size(), MSG_NOSIGNAL);
  return is_connected || errno == EINPROGRESS ? std::move(client) : base::Descriptor();
}

inline std::string read_to_end(const base::Descriptor& client) {
  std::string answer;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = ::read(client.get(), buffer.data(), buffer.size())) > 0;)
    answer.append(buffer.data(), static_cast<std::size_t>(size));
  return answer;
}

/// Answers a path that ends in /hold at `release`, and one that ends in a number after that many
/// milliseconds.
class Backend {
 public:
  Backend() {
    for (std::jthread& thread : threads_) thread = std::jthread([this] { serve(); });
  }
  ~Backend() {
    release(true);
    ::shutdown(listener_.socket.get(), SHUT_RDWR);
  }

  const std::string& port() const { return listener_.port; }
  int in_progress() const { return in_progress_; }

  /// Answers the requests that are held. Later ones are held again, unless it is `for_good`.
  void release(bool for_good = false) {
    const std::lock_guard lock(mutex_);
    ++releases_;
    is_open_ = for_good;
    released_.notify_all();
  }

 private:
  void serve() {
    while (const base::Descriptor client{::accept4(listener_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      std::array<char, 4096> buffer{};
      if (::read(client.get(), buffer.data(), buffer.size() - 1) <= 0) continue;
      std::string path(buffer.data());
      path.resize(path.find(" HTTP"));
      std::unique_lock lock(mutex_);
      ++in_progress_;
      if (path.ends_with("/hold")) {
        released_.wait(lock, [&, before = releases_] { return is_open_ || releases_ != before; });
      } else {
        released_.wait_for(lock, std::chrono::milliseconds(std::stoi(path.substr(path.rfind('/') + 1))),
                           [&] { return is_open_; });
      }
      --in_progress_;
      lock.unlock();
      const std::string_view answer = "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n";
      ::send(client.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
    }
  }

  SilentBackend listener_;
  std::atomic<int> in_progress_ = 0;
  std::mutex mutex_;
  std::condition_variable released_;
  int releases_ = 0;
  bool is_open_ = false;
  std::array<std::jthread, 16> threads_;
};

/// Clients that each send one request after another, for as long as this lasts.
class Load {
 public:
  /// Each call of `request` is given a seeded generator of its client's own.
  Load(int clients, const std::function<void(std::mt19937&)>& request) {
    for (int seed = 0; seed < clients; ++seed) {
      threads_.emplace_back([this, request, seed](const std::stop_token& stop) {
        for (std::mt19937 random(seed); !stop.stop_requested(); ++done_) request(random);
      });
    }
  }
  ~Load() {
    for (std::jthread& thread : threads_) thread.request_stop();
  }

  long done() const { return done_; }

 private:
  std::atomic<long> done_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace threadvitals::test
