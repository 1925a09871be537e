#include "core/reporting/standard_error.hpp"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>

namespace threadvitals::pool {

void write_to_standard_error(std::string_view line) noexcept {
  const int saved_errno = errno;
  if (pollfd stream{.fd = STDERR_FILENO, .events = POLLOUT};
      ::poll(&stream, 1, 0) == 1 && stream.revents == POLLOUT) {
    // The reader may still go before the write. The signal is then this thread's, which takes it back.
    sigset_t broken_pipe;
    sigset_t before;
    ::sigemptyset(&broken_pipe);
    ::sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    if (::write(STDERR_FILENO, line.data(), line.size()) < 0 && errno == EPIPE) {
      const timespec no_wait{};
      ::sigtimedwait(&broken_pipe, nullptr, &no_wait);
    }
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
  errno = saved_errno;
}

}  // namespace threadvitals::pool
