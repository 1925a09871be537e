#pragma once

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <ctime>
#include <thread>
#include <vector>

namespace threadvitals::test {

/// Threads in the calls that a signal or ptrace would spoil, counting each EINTR and short write.
/// They wake every few milliseconds, so that dumps also meet them on their way in and out.
class FragileCalls {
 public:
  FragileCalls() {
    ::socketpair(AF_UNIX, SOCK_STREAM, 0, quiet_);
    ::socketpair(AF_UNIX, SOCK_STREAM, 0, busy_);
    const timeval limit{.tv_sec = 0, .tv_usec = 3000};
    ::setsockopt(quiet_[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);

    repeat([] { return ::poll(nullptr, 0, 2) == 0; });
    repeat([this] {
      epoll_event event{};
      return ::epoll_wait(epoll_, &event, 1, 2) == 0;
    });
    repeat([] {
      const timespec nap{.tv_sec = 0, .tv_nsec = 2'000'000};
      return ::nanosleep(&nap, nullptr) == 0;
    });
    repeat([this] {
      char byte = 0;
      return ::recv(quiet_[0], &byte, 1, 0) < 0 && errno == EAGAIN;
    });
    repeat([this, block = std::vector<char>(4 << 20)] {
      return ::send(busy_[0], block.data(), block.size(), MSG_NOSIGNAL) == std::ssize(block);
    });
    repeat([this, block = std::vector<char>(1 << 16)]() mutable {
      return ::poll(nullptr, 0, 1) == 0 && ::recv(busy_[1], block.data(), block.size(), 0) > 0;
    });
  }

  ~FragileCalls() {
    done_ = true;
    ::shutdown(busy_[0], SHUT_RDWR);
    threads_.clear();
    for (const int descriptor : {quiet_[0], quiet_[1], busy_[0], busy_[1], epoll_}) ::close(descriptor);
  }

  int spoiled() const { return spoiled_; }

 private:
  template <class Call>
  void repeat(Call call) {
    threads_.emplace_back([this, call]() mutable {
      while (!done_) spoiled_ += call() ? 0 : 1;
    });
  }

  int quiet_[2]{};
  int busy_[2]{};
  int epoll_ = ::epoll_create1(EPOLL_CLOEXEC);
  std::atomic<bool> done_ = false;
  std::atomic<int> spoiled_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace threadvitals::test
