// A service in an outage, or a healthy one that looks like it: outages NAME BACKEND_PORT [PORT]. It prints
// the address that it listens on. The backend takes requests and never answers. What the service makes is
// never destroyed.
#include <arpa/inet.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "hangs/hangs.hpp"

namespace outage {

using Handler = void (*)(int client);

int listener = -1;
std::uint16_t backend_port = 0;
/// With SO_REUSEPORT, the kernel may give two programs the same free port.
bool shares_port = false;
volatile long sink;

void start_workers(const std::string& name, int count, const std::function<void()>& body) {
  for (int i = 0; i < count; ++i) {
    std::thread([=] {
      ::prctl(PR_SET_NAME, (name + '-' + std::to_string(i)).c_str());
      while (true) body();
    }).detach();
  }
}

class Channel {
 public:
  void put(int value) {
    const std::lock_guard lock(mutex_);
    values_.push_back(value);
    more_.notify_one();
  }

  OWN_FRAME int take() {
    std::unique_lock lock(mutex_);
    more_.wait(lock, [&] { return !values_.empty(); });
    const int value = values_.front();
    values_.pop_front();
    return value;
  }

 private:
  std::mutex mutex_;
  std::condition_variable more_;
  std::deque<int> values_;
};

Channel g_accepted;
Channel g_connections;

OWN_FRAME void read_request(int client) {
  std::array<char, 4> request{};
  sink = ::recv(client, request.data(), request.size(), 0);
}

int ask_backend() {
  const sockaddr_in address{AF_INET, htons(backend_port), {htonl(INADDR_LOOPBACK)}, {}};
  const int backend = ::socket(AF_INET, SOCK_STREAM, 0);
  sink = ::connect(backend, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  sink = ::send(backend, "GET\n", 4, 0);
  return backend;
}

/// As libcurl does, it wakes often, and polls a second descriptor.
OWN_FRAME void fetch_prices(int client) {
  read_request(client);
  std::array<pollfd, 2> both{{{ask_backend(), POLLIN, 0}, {::eventfd(0, 0), POLLIN, 0}}};
  while (true) ::poll(both.data(), both.size(), 300);
}

OWN_FRAME void load_session(int client) {
  read_request(client);
  char answer = 0;
  sink = ::recv(ask_backend(), &answer, 1, 0);
}

OWN_FRAME void find_product(int client) {
  read_request(client);
  sink = g_connections.take();
}

OWN_FRAME void render_page(int client) {
  read_request(client);
  std::promise<int> part;
  sink = part.get_future().get();
}

OWN_FRAME void serve_connection(int client) {
  while (true) {
    read_request(client);
    ::send(client, "OK\n", 3, 0);
  }
}

OWN_FRAME void match_pattern(int /*client*/) {
  ::setpriority(PRIO_PROCESS, 0, 19);
  while (true) sink = sink + 1;
}

/// It ends when the first client comes, and leaves that to the others.
OWN_FRAME void write_audit_log() {
  ::prctl(PR_SET_NAME, "audit-writer");
  pollfd first{listener, POLLIN, 0};
  ::poll(&first, 1, -1);
}

int next_client() { return ::accept(listener, nullptr, nullptr); }

void acceptor_and_pool(Handler handle) {
  start_workers("http", 4, [handle] { handle(g_accepted.take()); });
  while (true) g_accepted.put(next_client());
}

void thread_for_each_client(Handler handle) {
  while (true) start_workers("session", 1, [handle, client = next_client()] { handle(client); });
}

void worker_processes(Handler handle) {
  for (int i = 0; i < 3; ++i) {
    if (::fork() != 0) continue;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    ::prctl(PR_SET_NAME, "worker");
    handle(next_client());
  }
}

/// It hands each client to `handle` once, and then leaves it alone.
void event_loop(Handler handle) {
  const int poller = ::epoll_create1(0);
  epoll_event event{EPOLLIN, {}};
  ::epoll_ctl(poller, EPOLL_CTL_ADD, listener, &event);
  while (::epoll_wait(poller, &event, 1, -1) >= 0) {
    const int client = next_client();
    client >= 0 ? handle(client) : static_cast<void>(::usleep(1000));
  }
}

void listen_on(const sockaddr* address, socklen_t size) {
  listener = ::socket(address->sa_family, SOCK_STREAM, 0);
  const int on = shares_port ? 1 : 0;
  ::setsockopt(listener, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on);
  if (::bind(listener, address, size) != 0 || ::listen(listener, 64) != 0) std::abort();
}

std::string start_listening(bool on_unix_socket, std::uint16_t port) {
  if (on_unix_socket) {
    sockaddr_un address{AF_UNIX, {}};
    const std::string name = "threadvitals-outage-" + std::to_string(::getpid());
    name.copy(&address.sun_path[1], name.size());
    listen_on(reinterpret_cast<sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size()));
    return '@' + name;
  }
  sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  listen_on(reinterpret_cast<sockaddr*>(&address), size);
  ::getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  return "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
}

}  // namespace outage

int main(int count, char** arguments) {
  using namespace outage;
  const Hangs cases{{"upstream", [] { acceptor_and_pool(fetch_prices); }},
                    {"connection-pool", [] { acceptor_and_pool(find_product); }},
                    {"future", [] { acceptor_and_pool(render_page); }},
                    {"keepalive", [] { acceptor_and_pool(serve_connection); }},
                    {"prethreaded", [] { start_workers("orders", 3, [] { load_session(next_client()); }); }},
                    {"prefork", [] { worker_processes(load_session); }},
                    {"unix", [] { worker_processes(load_session); }},
                    {"loop", [] { event_loop(load_session); }},
                    {"computing", [] { event_loop(match_pattern); }},
                    {"acceptor",
                     [] {
                       start_workers("https", 4, [] { g_accepted.take(); });
                       serve_connection(next_client());
                     }},
                    {"descriptors",
                     [] {
                       const rlimit limit{12, 12};
                       ::setrlimit(RLIMIT_NOFILE, &limit);
                       event_loop(read_request);
                     }},
                    {"lost-consumer",
                     [] {
                       start_workers("http", 4, [] { find_product(g_accepted.take()); });
                       std::thread(write_audit_log).join();
                       while (true) g_accepted.put(next_client());
                     }},
                    {"thread-limit",
                     [] {
                       while (true) try {
                           std::thread(::pause).detach();
                           sink = next_client();
                         } catch (const std::system_error&) {
                           ::usleep(100'000);
                         }
                     }},
                    // As systemd does, it keeps the listener, and has another program serve it.
                    {"activator",
                     [] {
                       if (::fork() != 0) return;
                       ::prctl(PR_SET_PDEATHSIG, SIGKILL);
                       ::execlp("sleep", "sleep", "600", nullptr);
                     }},
                    // These are healthy.
                    {"sessions", [] { thread_for_each_client(serve_connection); }},
                    {"long-polls", [] { thread_for_each_client(load_session); }},
                    {"back-pressure", [] { event_loop(read_request); }},
                    {"paused", [] { event_loop([](int) {}); }},
                    {"publisher", [] { event_loop([](int client) { ::send(client, "news\n", 5, 0); }); }}};
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const std::string name = arguments[1];
  shares_port = count > 3;
  backend_port = static_cast<std::uint16_t>(std::stoi(arguments[2]));
  std::puts(
      start_listening(name == "unix", static_cast<std::uint16_t>(count > 3 ? std::stoi(arguments[3]) : 0))
          .c_str());
  std::fflush(stdout);
  cases.at(name)();
  while (true) ::pause();
}
