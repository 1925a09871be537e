// What the agent costs while it watches idle threads: bench_idle_watch [THREADS [SECONDS]].
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <latch>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "proc/file.hpp"
#include "support/eventually.hpp"
#include "support/scrape.hpp"
#include "support/scratch_folder.hpp"

namespace {

namespace test = threadvitals::test;

double cpu_seconds_of(pid_t pid) {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &used) != 0) {
    throw std::runtime_error("the agent has gone");
  }
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

double megabytes_of(pid_t pid, const std::string& field) {
  const std::string status =
      threadvitals::proc::read_file(threadvitals::proc::path_of(pid, "status")).value();
  return std::stod(status.substr(status.find(field) + field.size())) * 1024 / 1e6;
}

std::string url_of(const test::Child& agent) {
  if (!test::eventually([&] { return agent.errors().find("http://") != std::string::npos; })) {
    throw std::runtime_error(agent.errors());
  }
  const std::string log = agent.errors().substr(agent.errors().find("http://"));
  return log.substr(0, log.find('\n'));
}

void measure(int threads, int seconds) {
  const test::ScratchFolder folder;
  const test::Child agent({test::built("threadvitals"), "serve", std::to_string(::getpid()),
                           "--web.listen-address=127.0.0.1:0", "--dump.directory", folder.path()});
  const std::string url = url_of(agent);
  const auto scrape = [&] {
    const std::string metrics = test::fetch(url + "/metrics").body;
    return test::value_in(metrics, "threads", {"group=\"idle\"", "sleeping"}) == threads &&
           test::value_in(metrics, "stacks_readable") == 1;
  };
  if (!test::eventually(scrape))
    throw std::runtime_error("the agent does not see the threads:\n" + agent.errors());
  std::this_thread::sleep_for(std::chrono::seconds(seconds) / 4);  // Past its first look at them.

  const double before = cpu_seconds_of(agent.pid());
  std::this_thread::sleep_for(std::chrono::seconds(seconds));
  const double idle_share = (cpu_seconds_of(agent.pid()) - before) / seconds;

  std::vector<double> scrapes(7);
  for (double& cost : scrapes) {
    const double start = cpu_seconds_of(agent.pid());
    scrape();
    cost = cpu_seconds_of(agent.pid()) - start;
  }
  std::sort(scrapes.begin(), scrapes.end());

  std::printf("| The agent, watching %d idle threads | Measured |\n|---|---|\n", threads);
  std::printf("| CPU between scrapes, over %d s | %.2f%% of a core |\n", seconds, idle_share * 100);
  std::printf("| CPU for one scrape, median of %zu | %.1f ms |\n", scrapes.size(),
              scrapes[scrapes.size() / 2] * 1e3);
  std::printf("| Resident memory, peak | %.1f MB |\n", megabytes_of(agent.pid(), "VmHWM:"));
  std::printf("| Resident memory now, without mapped files | %.1f MB |\n",
              megabytes_of(agent.pid(), "RssAnon:"));
}

}  // namespace

int main(int argc, char** argv) try {
  const int threads = argc > 1 ? std::stoi(argv[1]) : 1000;
  const int seconds = argc > 2 ? std::stoi(argv[2]) : 30;
  ::prctl(PR_SET_PTRACER, ::getpid());  // Under Yama, this admits our own children.

  // On a futex, as a pool's idle workers are: the kind of wait that the search for deadlocks must examine.
  static std::latch never(1);
  for (int count = 0; count < threads; ++count) {
    std::thread([] {
      ::prctl(PR_SET_NAME, "idle");
      never.wait();
    }).detach();
  }
  measure(threads, seconds);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_idle_watch: %s\n", error.what());
  return 1;
}
