// A host that is asked for lines. It answers each order on standard input with one line.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <fstream>
#include <iostream>
#include <optional>
#include <string>

#include <threadvitals/dump.hpp>
#include <threadvitals/monitor.hpp>

namespace {

std::atomic<int> disturbances{0};

void leave_address_space(rlim_t megabytes) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit{pages * ::getpagesize() + (megabytes << 20), RLIM_INFINITY};
  ::setrlimit(RLIMIT_AS, &limit);
}

bool filter_call(unsigned number, unsigned action) {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, action),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program{std::size(rules), rules};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

std::string dump_on_one_line(bool lines) {
  std::string text = threadvitals::dump_threads({.lines = lines}).to_string();
  std::replace(text.begin(), text.end(), '\n', ' ');
  return text;
}

}  // namespace

int main(int, char** argv) {
  std::signal(SIGCHLD, [](int) { ++disturbances; });
  ::pthread_atfork([] { ++disturbances; }, nullptr, nullptr);
  std::optional<threadvitals::Monitor> monitor;
  for (std::string order; std::cin >> order; std::cout << std::endl) {
    if (order == "serve") {
      std::cout << monitor.emplace(threadvitals::MonitorOptions{}).port();
    } else if (order == "leave") {
      rlim_t megabytes = 0;
      std::cin >> megabytes;
      leave_address_space(megabytes);
    } else if (order == "names" || order == "lines") {
      std::cout << dump_on_one_line(order == "lines");
    } else if (order == "disturbances") {
      std::cout << disturbances;
    } else if (order == "kill-on-clone") {
      std::cout << filter_call(SYS_clone, SECCOMP_RET_KILL_PROCESS);
    } else if (order == "restart-without-clone") {
      std::cout << filter_call(SYS_clone, SECCOMP_RET_ERRNO | EPERM) << std::endl;
      ::execv(argv[0], argv);
    }
  }
}
