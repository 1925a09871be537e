#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>
#include <vector>

namespace threadvitals::test {

/// Threads that are hardly ever out of a blocking `send`, `write`, `recv` or `read`, and mostly running in
/// it. They count each EINTR and short write.
class StreamingCalls {
 public:
  StreamingCalls() {
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, sockets_) != 0 || ::pipe(pipe_) != 0) std::abort();
    // With a time limit, a signal makes recv fail even under SA_RESTART.
    const timeval limit{.tv_sec = 100, .tv_usec = 0};
    ::setsockopt(sockets_[1], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    produce(sockets_[0],
            [](int to, const char* bytes) { return ::send(to, bytes, block_bytes, MSG_NOSIGNAL); });
    produce(pipe_[1], [](int to, const char* bytes) { return ::write(to, bytes, block_bytes); });
    consume(sockets_[1]);
    consume(pipe_[0]);
  }

  ~StreamingCalls() {
    done_ = true;
    threads_.clear();
  }

  int spoiled() const { return spoiled_; }
  long made() const { return made_; }

 private:
  static constexpr ssize_t block_bytes = 1 << 20;

  void produce(int to, ssize_t (*call)(int, const char*)) {
    threads_.emplace_back([=, this] {
      for (const std::vector<char> block(block_bytes); !done_; ++made_)
        spoiled_ += call(to, block.data()) != block_bytes;
      ::close(to);
    });
  }

  void consume(int from) {
    threads_.emplace_back([=, this] {
      std::vector<char> block(block_bytes);
      while (const ssize_t size = ::read(from, block.data(), block.size())) spoiled_ += size < 0;
      ::close(from);
    });
  }

  int sockets_[2]{};
  int pipe_[2]{};
  std::atomic<bool> done_ = false;
  std::atomic<int> spoiled_ = 0;
  std::atomic<long> made_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace threadvitals::test
