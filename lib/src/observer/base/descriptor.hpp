#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <utility>

namespace threadvitals::base {

/// Owns a file descriptor. A negative number is none, so a failed `open` can be passed straight in.
/// It moves off the numbers 0 to 2, which a program that has closed a standard stream still prints to.
class Descriptor {
 public:
  /// Descriptors move to this number or above, if there is room. In a table that is shared with a host, it
  /// keeps them from the numbers that the host would open next after it has closed ours, as with `closefrom`.
  static inline std::atomic<int> lowest_number{STDERR_FILENO + 1};

  Descriptor() = default;
  explicit Descriptor(int number) { reset(number); }
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  /// Gives the descriptor up without closing it.
  int release() { return std::exchange(number_, -1); }

  /// Keeps `errno`, which often still holds the reason for giving up.
  void reset(int number = -1) {
    const int error = errno;
    if (number_ >= 0) ::close(number_);
    number_ = number;
    if (number >= 0 && number < lowest_number) {
      int moved = ::fcntl(number, F_DUPFD_CLOEXEC, lowest_number.load());
      if (moved < 0 && number <= STDERR_FILENO) moved = ::fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
      if (moved >= 0) ::close(std::exchange(number_, moved));
    }
    errno = error;
  }

 private:
  int number_ = -1;
};

/// Occupies those of the numbers 0 to 2 that are free, with files that refuse reads and writes as a closed
/// descriptor does. Hold one while a socket, a pipe or a file to write is opened: even for an instant under
/// such a number, it could take the host's output, or answer it with SIGPIPE.
class StandardNumbersHeld {
 public:
  StandardNumbersHeld() {
    for (int number = 0; number <= STDERR_FILENO; ++number) {
      if (::fcntl(number, F_GETFD) < 0) held_.at(number) = ::open("/", O_PATH | O_CLOEXEC);
    }
  }
  StandardNumbersHeld(const StandardNumbersHeld&) = delete;
  StandardNumbersHeld& operator=(const StandardNumbersHeld&) = delete;
  ~StandardNumbersHeld() {
    const int error = errno;
    for (const int number : held_) {
      // The host may have put a stream of its own there meanwhile.
      if (number >= 0 && (::fcntl(number, F_GETFL) & O_PATH) != 0) ::close(number);
    }
    errno = error;
  }

 private:
  std::array<int, 3> held_{-1, -1, -1};
};

}  // namespace threadvitals::base
