#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

namespace threadvitals::test {

/// Two threads that are hardly ever out of a blocking `send`, `write`, `recv` or `read`, and mostly running
/// in it. They count each EINTR and short write.
class StreamingCalls {
 public:
  StreamingCalls() {
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, sockets_) != 0 || ::pipe(pipe_) != 0) std::abort();
    // With a time limit, a signal makes recv fail even under SA_RESTART.
    const timeval limit{.tv_sec = 100, .tv_usec = 0};
    ::setsockopt(sockets_[1], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    threads_.emplace_back([this] { produce(); });
    threads_.emplace_back([this] { consume(); });
  }

  ~StreamingCalls() {
    done_ = true;
    threads_.clear();
  }

  int spoiled() const { return spoiled_; }
  long made() const { return made_; }

 private:
  static constexpr ssize_t block_bytes = 1 << 20;

  void produce() {
    const std::vector<char> block(block_bytes);
    const auto put = [&](auto call) {
      for (ssize_t left = block_bytes; left > 0; spoiled_ += left > 0)
        left -= std::max<ssize_t>(call(left), 0);
    };
    for (; !done_; ++made_) {
      put([&](ssize_t size) { return ::send(sockets_[0], block.data(), size, MSG_NOSIGNAL); });
      put([&](ssize_t size) { return ::write(pipe_[1], block.data(), size); });
    }
    ::close(sockets_[0]);
    ::close(pipe_[1]);
  }

  void consume() {
    std::vector<char> block(block_bytes);
    for (bool open = true; open;) {
      for (const int from : {sockets_[1], pipe_[0]}) {
        for (ssize_t left = block_bytes; open && left > 0;) {
          const ssize_t size = ::read(from, block.data(), left);
          spoiled_ += size < 0;
          open = size != 0;
          left -= std::max<ssize_t>(size, 0);
        }
      }
    }
    ::close(sockets_[1]);
    ::close(pipe_[0]);
  }

  int sockets_[2]{};
  int pipe_[2]{};
  std::atomic<bool> done_ = false;
  std::atomic<int> spoiled_ = 0;
  std::atomic<long> made_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace threadvitals::test
