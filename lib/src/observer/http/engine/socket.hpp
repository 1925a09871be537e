#pragma once

#include <sys/socket.h>
#include <sys/stat.h>

#include <utility>

#include "observer/base/descriptor.hpp"

namespace threadvitals::http {

/// Owns a socket in a host that may close descriptors which are not its own, as with `closefrom`.
class Socket {
 public:
  explicit Socket(base::Descriptor descriptor) : descriptor_(std::move(descriptor)), inode_(inode()) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { end(); }

  int get() const { return descriptor_.get(); }

  /// False once the host has closed the descriptor, whose number may by now be that of a file of its own.
  /// Any thread may call this.
  bool is_intact() const { return inode_ != 0 && inode() == inode_; }

  /// Closes this process's copy, if it is intact.
  void close() {
    if (!is_intact()) descriptor_.release();
    descriptor_.reset();
  }

  /// Closing alone would leave the socket open while a forked child has a copy.
  void end() {
    if (is_intact()) ::shutdown(get(), SHUT_RDWR);
    close();
  }

 private:
  /// 0 if it is no socket.
  ino_t inode() const {
    struct stat status {};
    return ::fstat(get(), &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
  }

  base::Descriptor descriptor_;
  const ino_t inode_;
};

}  // namespace threadvitals::http
