// A program that does to its Monitor what real hosts do. It reads one command a line, and answers each
// with a line. The Monitor takes its options from the environment.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <pthread.h>
#include <array>
#include <atomic>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <iostream>
#include <list>
#include <thread>
#include <threadvitals/monitor.hpp>
#include <threadvitals/pool_probe.hpp>

#include "footprint.hpp"
#include "scarcity.hpp"

namespace threadvitals::test {
namespace {

/// What belongs to the host alone.
std::string host_settings() {
  sigset_t mask;
  ::pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  std::string text = std::setlocale(LC_ALL, nullptr);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_DFL) text += " handles:" + std::to_string(signal);
    if (::sigismember(&mask, signal) == 1) text += " blocks:" + std::to_string(signal);
  }
  const bool terminates_as_ever = std::get_terminate() == __gnu_cxx::__verbose_terminate_handler;
  return text + " terminate:" + std::to_string(terminates_as_ever) +
         " orientation:" + std::to_string(std::fwide(stderr, 0));
}

struct GroupedDigits : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\1"; }
};

std::vector<int> descriptors_of(std::string_view target) {
  std::vector<int> numbers;
  for (int number = 3; number < 64; ++number) {
    std::error_code closed;
    const std::string link = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(number), closed);
    if (link.starts_with(target)) numbers.push_back(number);
  }
  return numbers;
}

/// What comes of `closefrom` and opening some files: the server's numbers are now those of a file.
std::size_t reuse_descriptors(const std::string& path) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  for (const char* kind : {"socket:", "anon_inode:[eventfd]"}) {
    for (const int number : descriptors_of(kind)) ::dup2(file, number);
  }
  return descriptors_of(path).size();
}

/// The same, met halfway: only the numbers of sockets that do not listen are the file's.
std::size_t reuse_connections(const std::string& path) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  for (const int number : descriptors_of("socket:")) {
    int listens = 0;
    socklen_t size = sizeof listens;
    ::getsockopt(number, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
    if (listens == 0) ::dup2(file, number);
  }
  return descriptors_of(path).size();
}

/// Opens and closes as many files as it has to spare, while 48 threads compute and the Monitor
/// samples them, until the next line of input. Returns how many it could not open.
int open_files_while_busy() {
  constexpr int spare = 20;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = entries_in("/proc/self/fd") - 1 + spare;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  std::atomic<bool> is_done = false;
  int failures = 0;
  std::vector<std::thread> threads;
  threads.emplace_back([&] {
    while (!is_done) {
      std::array<int, spare> files{};
      for (int& file : files) file = ::open("/dev/null", O_RDONLY);
      for (const int file : files) failures += ::close(file) != 0 ? 1 : 0;
    }
  });
  while (threads.size() <= 48) {
    threads.emplace_back([&] {
      ::setpriority(PRIO_PROCESS, ::gettid(), 19);
      while (!is_done) {
      }
    });
  }
  std::cout << "busy" << std::endl;
  std::cin.ignore();
  is_done = true;
  for (std::thread& thread : threads) thread.join();
  return failures;
}

/// Takes the low numbers for sockets, and says at exit how many of them have been shut down.
void hold_sockets() {
  static std::array<std::array<int, 2>, 32> pairs;
  for (auto& pair : pairs) ::socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data());
  std::atexit([] {
    int broken = 0;
    for (const auto& pair : pairs) broken += ::send(pair[0], "x", 1, MSG_NOSIGNAL) != 1 ? 1 : 0;
    std::cout << broken << " broken" << std::endl;
  });
}

/// Ends the main thread while a static Monitor lives. One more thread echoes lines until the input ends.
[[noreturn]] void leave_main() {
  static const Monitor monitor;
  std::atexit([] { std::cout << "exit handlers have run" << std::endl; });
  std::thread([main = ::pthread_self()] {
    ::pthread_join(main, nullptr);
    PoolProbe probe({.max_threads = 1});
    const auto running = probe.task();
    std::cout << monitor.port() << std::endl;
    for (std::string line; std::getline(std::cin, line);) std::cout << line << std::endl;
  }).detach();
  ::pthread_exit(nullptr);
}

}  // namespace
}  // namespace threadvitals::test

int main() {
  using namespace threadvitals;
  using namespace threadvitals::test;
  using std::to_string;
  std::atomic<int> callbacks{0};
  std::optional<Monitor> monitor;
  int pools = 0;

  const auto obey = [&](const std::string& command, const std::string& argument) -> std::string {
    if (command == "start") {
      monitor.emplace(MonitorOptions{.on_incident = [&](const Incident&) { ++callbacks; }});
      return to_string(monitor->port());
    }
    if (command == "error") return monitor->error();
    if (command == "callbacks") return to_string(callbacks);
    if (command == "settings") return host_settings();
    if (command == "resident") return to_string(resident_data_bytes());
    if (command == "threads") return to_string(entries_in("/proc/self/task"));
    if (command == "descriptors_of") return to_string(descriptors_of(argument).size());
    if (command == "reuse_descriptors") return to_string(reuse_descriptors(argument));
    if (command == "reuse_connections") return to_string(reuse_connections(argument));
    if (command == "failed_allocations") return to_string(failed_allocations());
    if (command == "daemon") return to_string(::daemon(0, 1));
    if (command == "setuid") return to_string(::setuid(65534));
    if (command == "dumpable") return to_string(::prctl(PR_SET_DUMPABLE, 1));
    if (command == "exit") std::exit(0);
    if (command == "pthread_exit") leave_main();
    if (command == "hold_sockets") hold_sockets();
    if (command == "stop") monitor.reset();
    if (command == "busy") return to_string(open_files_while_busy());
    if (command == "dump") return to_string(dump_threads({.lines = true}).threads().size());
    if (command == "load") return ::dlopen(argument.c_str(), RTLD_NOW) != nullptr ? "loaded" : ::dlerror();
    if (command == "close") return to_string(::close(std::stoi(argument)));
    if (command == "closefrom") ::closefrom(3);
    if (command == "open") return to_string(::open(argument.c_str(), O_RDONLY));
    if (command == "lock") {
      struct flock whole = {.l_type = F_RDLCK};
      return to_string(::fcntl(::open(argument.c_str(), O_RDONLY), F_SETLK, &whole));
    }
    if (command.starts_with("reject")) {
      // They outlive everything, as a host's pools may.
      static auto* probes = new std::list<PoolProbe>;
      probes->emplace_back(ProbeOptions{.name = "pool" + to_string(++pools)}).rejected();
    }
    if (command == "reject_and_exit") std::exit(0);
    if (command == "locale") std::locale::global(std::locale(std::locale(), new GroupedDigits));
    if (command == "fail_allocations") fail_allocations(std::stoi(argument));
    if (command == "refuse_threads") refuse_threads(argument == "1");
    return {};
  };
  for (std::string line; std::getline(std::cin, line);) {
    const std::size_t space = std::min(line.find(' '), line.size());
    std::cout << obey(line.substr(0, space), line.substr(std::min(space + 1, line.size()))) << std::endl;
  }
}
