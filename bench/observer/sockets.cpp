// What watching a listener costs among many sockets, and a dump beside `ss`. It runs in a network namespace
// of its own.
//   bench_sockets [SOCKETS [SECONDS]]

#include <arpa/inet.h>
#include <poll.h>
#include <sys/prctl.h>

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "observed.hpp"

namespace threadvitals::bench {
namespace {

constexpr std::uint16_t watched_port = 8080, other_port = 8081;

sockaddr_in address_of(std::uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

int listen_at(std::uint16_t port) {
  const sockaddr_in address = address_of(port);
  const int listener = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (::bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener, 64) != 0)
    throw std::runtime_error("cannot listen");
  return listener;
}

/// Processes that hold both ends of idle connections, a few hundred each to stay within any limit.
class Connections {
 public:
  Connections(int listener, std::uint16_t port, int sockets) {
    constexpr int pairs_each = 500;
    for (int made = 0; made < sockets; made += 2 * pairs_each) {
      const pid_t holder = ::fork();
      if (holder == 0) hold(listener, port, pairs_each, made);
      holders_.push_back(holder);
      if (int status = 0; ::waitpid(holder, &status, WUNTRACED) != holder || !WIFSTOPPED(status))
        throw std::runtime_error("cannot make the connections");
    }
  }
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections() {
    for (const pid_t holder : holders_) ::kill(holder, SIGKILL);
    for (const pid_t holder : holders_) ::waitpid(holder, nullptr, 0);
  }

 private:
  [[noreturn]] static void hold(int listener, std::uint16_t port, int pairs, int number) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const sockaddr_in server = address_of(port);
    // An address of its own, so that ports do not run out.
    const sockaddr_in own{AF_INET, 0, {htonl(INADDR_LOOPBACK + 1 + static_cast<unsigned>(number))}, {}};
    const linger reset{.l_onoff = 1, .l_linger = 0};
    for (int i = 0; i < pairs; ++i) {
      const int client = ::socket(AF_INET, SOCK_STREAM, 0);
      ::setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
      if (::bind(client, reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0 ||
          ::connect(client, reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0 ||
          ::accept(listener, nullptr, nullptr) < 0)
        ::_exit(1);
    }
    ::raise(SIGSTOP);
    ::_exit(0);
  }

  std::vector<pid_t> holders_;
};

double fastest_of(const Command& command, std::string_view mention) {
  std::array<double, 5> times{};
  for (double& time : times) {
    const Answer answer = timed_command(command);
    require_mentions(answer, mention, 1);
    time = answer.seconds;
  }
  return std::ranges::min(times) * 1e3;
}

void measure_row(const char* name, pid_t server, int seconds) {
  const test::ScratchFolder dumps;
  const std::string id = std::to_string(server);
  const test::Child agent({test::built("threadvitals"), "serve", id, "--web.listen-address=127.0.0.1:0",
                           "--dump.directory", dumps.path()});
  const std::string url = url_of(agent.pid());
  std::this_thread::sleep_for(std::chrono::seconds(5));
  require_mentions(timed_request(url + "/metrics"), "listener=\"127.0.0.1:8080\"} 0", 2);
  const double before = cpu_seconds_of(agent.pid());
  std::this_thread::sleep_for(std::chrono::seconds(seconds));
  const double share = (cpu_seconds_of(agent.pid()) - before) / seconds;
  const double dump = fastest_of({test::built("threadvitals"), "dump", id, "--all"}, "127.0.0.1:8080");
  const double peer = fastest_of({"ss", "--tcp", "--all", "--numeric", "sport", "8080"}, "127.0.0.1:8080");
  std::printf("| %s | %.2f | %.0f | %.0f |\n", name, share * 100, dump, peer);
}

void measure_sockets(const std::vector<int>& numbers) {
  const int watched = listen_at(watched_port);
  // It waits on the listener without accepting, so that those who make the connections keep them.
  const pid_t server = ::fork();
  if (server == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (pollfd nothing{watched, 0, 0};;) ::poll(&nothing, 1, -1);
  }
  const int other = listen_at(other_port);
  std::printf("%d sockets, over %d s.\n\n", numbers.at(0), numbers.at(1));
  std::puts("| | Watching, % of a core | `dump`, ms | `ss` for that port, ms |\n|---|---:|---:|---:|");
  measure_row("No other sockets", server, numbers.at(1));
  {
    const Connections connections(other, other_port, numbers.at(0));
    measure_row("Of other services", server, numbers.at(1));
  }
  const Connections connections(watched, watched_port, numbers.at(0));
  measure_row("Half of them its own", server, numbers.at(1));
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  if (std::getenv("THREADVITALS_BENCH_ISOLATED") == nullptr) {
    std::vector<const char*> command{
        "unshare", "--map-root-user",
        "--net",   "sh",
        "-c",      R"(ip link set lo up && THREADVITALS_BENCH_ISOLATED=1 exec "$@")",
        "sh"};
    command.insert(command.end(), argv, argv + argc + 1);
    ::execvp(command.front(), const_cast<char**>(command.data()));
    std::perror("unshare");
    return 1;
  }
  return threadvitals::bench::run_benchmark(argc, argv, {50'000, 24}, threadvitals::bench::measure_sockets);
}
