#include <threadvitals/allow_agent.hpp>

#include <pthread.h>
#include <sys/prctl.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>

namespace threadvitals {
namespace {

void allow_any_tracer() noexcept {
  const int saved_errno = errno;
  // Fails with EINVAL where there is no Yama, and then there is nothing to allow.
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  errno = saved_errno;
}

[[gnu::constructor(101)]] void allow_agent_if_asked() {
  const char* setting = ::secure_getenv("THREADVITALS_ALLOW_AGENT");
  const std::string_view value = setting != nullptr ? setting : "";
  if (value == "1" || value == "true") allow_agent();
}

}  // namespace

void allow_agent() noexcept {
  // The kernel does not pass the setting on to children.
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, allow_any_tracer);
  allow_any_tracer();
}

}  // namespace threadvitals
