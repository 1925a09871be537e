#pragma once

#include <pthread.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <optional>
#include <system_error>

#include "observer/base/descriptor.hpp"

namespace threadvitals::agent {

/// Takes signals as input instead of being interrupted by them. They stay blocked afterwards, so that
/// a late one cannot replace the exit status.
class SignalQueue {
 public:
  explicit SignalQueue(const sigset_t& signals)
      : queue_(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)) {
    if (!queue_) throw std::system_error(errno, std::generic_category(), "signalfd");
    ::pthread_sigmask(SIG_BLOCK, &signals, &inherited_mask_);
  }

  int descriptor() const { return queue_.get(); }
  const sigset_t& inherited_mask() const { return inherited_mask_; }

  std::optional<signalfd_siginfo> take() const {
    signalfd_siginfo signal{};
    if (::read(queue_.get(), &signal, sizeof signal) != sizeof signal) return std::nullopt;
    return signal;
  }

 private:
  base::Descriptor queue_;
  sigset_t inherited_mask_{};
};

}  // namespace threadvitals::agent
