#include "launched.hpp"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>

#include "launcher_variables.h"

namespace threadvitals::agent {

void undo_launcher() {
  // The kernel has mapped no loader if it was the loader that it executed.
  if (::getauxval(AT_BASE) != 0) return;
  ::prctl(PR_SET_NAME, program_invocation_short_name);

  // The command of `run` needs them.
  constexpr std::string_view prefix = THREADVITALS_HIDDEN_PREFIX;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::string_view(*variable).starts_with(prefix)) *variable += prefix.size();
  }
}

}  // namespace threadvitals::agent
