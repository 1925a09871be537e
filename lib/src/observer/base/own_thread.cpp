#include "observer/base/own_thread.hpp"

#include <cxxabi.h>
#include <pthread.h>

#include <csignal>
#include <utility>

#include "observer/base/race_checks.hpp"

namespace threadvitals::base {
namespace {

/// A new thread inherits its creator's mask, so there is no moment at which it could take a signal.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    // A fault that is blocked kills the process, without the host's crash handler.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// The C++ ABI binds `__forced_unwind` to no object, which UBSan takes for a null reference.
__attribute__((no_sanitize("null"))) void run_to_its_end(const std::function<void()>& body) {
  try {
    body();
  } catch (const abi::__forced_unwind&) {
    throw;  // glibc aborts if the unwinding of pthread_exit is swallowed.
  } catch (...) {
    // Bodies report their own failures; what gets here is a failure to report, such as bad_alloc.
  }
}

}  // namespace

std::thread start_own_thread(std::string name, std::function<void()> body) {
  const SignalsBlocked blocked;
  return std::thread([name = std::move(name), body = std::move(body)]() mutable {
    const RaceChecks checks(false);
    pthread_setname_np(pthread_self(), name.c_str());
    // What the body owns is destroyed here too, while the checks are off.
    run_to_its_end(std::exchange(body, nullptr));
  });
}

}  // namespace threadvitals::base
