#include "observer/source/live/denial.hpp"

namespace threadvitals::live {
namespace {

std::string cause_and_remedy(const Denial& denial) {
  if (denial.is_self) {
    return "It changed its user or group, after which the kernel hides its waiting threads even from itself. "
           "Call prctl(PR_SET_DUMPABLE, 1) after the change, or run `threadvitals dump` as root.";
  }
  if (denial.memory_readable) {
    return "Its waiting threads are described in files that you may not open. Add CAP_DAC_READ_SEARCH, or "
           "use "
           "--thorough, which interrupts them instead.";
  }
  if (denial.yama_scope >= 3) {
    return "Yama forbids tracing until the next boot (kernel.yama.ptrace_scope is 3). A Monitor inside the "
           "program can still take dumps.";
  }
  const std::string capabilities = "add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.";
  if (!denial.same_user) {
    const std::string who = "It runs as " + denial.owner + " and you are " + denial.observer + ". ";
    if (denial.observer == "root") return who + "Root in a container lacks the right: " + capabilities;
    return who +
           (denial.dumpable && denial.yama_scope == 0 ? "Run as that user or root, or "
                                                      : "Run as root, or ") +
           capabilities;
  }
  if (!denial.same_group)
    return "It runs with another group than yours. Run with that group, or " + capabilities;
  if (!denial.dumpable) {
    return "It changed its user or group, or turned dumps off, so even its own user may not read it. Run as "
           "root, or " +
           capabilities;
  }
  if (denial.yama_scope == 2) {
    return "Yama allows only administrators (kernel.yama.ptrace_scope is 2). Run as root, or add "
           "CAP_SYS_PTRACE.";
  }
  if (denial.yama_scope == 1) {
    return "Yama allows only its parent (kernel.yama.ptrace_scope is 1). Start it with `threadvitals run`, "
           "set "
           "THREADVITALS_ALLOW_AGENT=1 if it links threadvitals, run as root, or add CAP_SYS_PTRACE.";
  }
  return "It has capabilities that you lack, or a seccomp, AppArmor or SELinux policy forbids it. Add "
         "CAP_SYS_PTRACE, and allow ptrace and process_vm_readv.";
}

}  // namespace

std::string explain(const Denial& denial) {
  return "Cannot read the stacks of " + denial.process + ": permission denied. " + cause_and_remedy(denial);
}

}  // namespace threadvitals::live
