// Runs a pool under mlockall and prints how many KiB are pinned. It exits with 77 if it may not lock them.
//   locked_memory before   locks first, under a limit of 8 MiB
//   locked_memory after    locks once the pool runs
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <string>
#include <string_view>

#include <threadvitals/thread_pool.hpp>

namespace {

long status_kib(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stol(line.substr(field.size()));
  }
  return -1;
}

}  // namespace

int main(int count, char** arguments) {
  constexpr int not_allowed = 77;
  const bool before = count > 1 && std::string_view(arguments[1]) == "before";
  // As any program must that locks its memory: a thread's default stack and arena are each over the limit.
  ::mallopt(M_ARENA_MAX, 1);
  constexpr std::size_t stack_size = std::size_t{256} * 1024;
  if (before) {
    constexpr rlim_t limit = rlim_t{8} << 20;
    constexpr rlimit limits{limit, limit};
    constexpr uid_t nobody = 65534;
    if (::setrlimit(RLIMIT_MEMLOCK, &limits) != 0 || (::geteuid() == 0 && ::setuid(nobody) != 0) ||
        ::mlockall(MCL_FUTURE) != 0)
      return not_allowed;
  }
  threadvitals::ThreadPool pool({.max_threads = 1, .stack_size = stack_size});
  pool.submit([] {}).get();
  if (!before && ::mlockall(MCL_CURRENT | MCL_FUTURE) != 0) return not_allowed;
  std::cout << (before ? status_kib("VmLck:") : status_kib("RssShmem:") + status_kib("RssAnon:")) << '\n';
}
