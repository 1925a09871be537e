#pragma once

#include <unistd.h>

#include <cerrno>
#include <utility>

namespace threadvitals::base {

/// Owns a file descriptor. A negative number is none, so a failed `open` can be passed straight in.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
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
    errno = error;
  }

 private:
  int number_ = -1;
};

}  // namespace threadvitals::base
