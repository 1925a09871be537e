// A process of a machine that is watched with --host. It links nothing of ours.
//   resident PROCESSES THREADS MODE [WORD...]
// The first process prints its id once all are ready. Its mode is one of these, and the words tell instances
// apart.
//   quiet      nothing more
//   ticking    one thread wakes ten times a second
//   deadlock   two threads take two locks in opposite orders
//   busy       that, and one thread computes while another makes system calls
//   listening  it waits for clients
//   exhausted  it sleeps in its first request, and another waits
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <cstdio>
#include <latch>
#include <mutex>
#include <string>
#include <thread>

[[noreturn, gnu::noinline]] void serve_slowly() {
  for (;;) ::sleep(3600);
}

[[gnu::noinline]] void* wait_for_work(void* /*unused*/) {
  static std::mutex mutex;
  static std::condition_variable work;
  ::prctl(PR_SET_NAME, "worker");
  for (std::unique_lock lock(mutex);;) work.wait(lock);
}

[[noreturn, gnu::noinline]] void compute() {
  for (volatile long sum = 0;;) sum = sum + 1;
}

[[noreturn, gnu::noinline]] void call_the_kernel() {
  for (;;) ::sched_yield();
}

namespace {

void start_workers(int count) {
  pthread_attr_t small{};
  ::pthread_attr_init(&small);
  ::pthread_attr_setstacksize(&small, std::size_t{256} << 10);
  for (pthread_t thread{}; count > 0; --count) {
    if (::pthread_create(&thread, &small, wait_for_work, nullptr) != 0) ::_exit(1);
  }
}

void deadlock() {
  static std::mutex g_till, g_wallet;
  static std::latch holding(2);
  const auto lock_both = [](std::mutex* first, std::mutex* second) {
    first->lock();
    holding.arrive_and_wait();
    second->lock();
  };
  std::thread(lock_both, &g_till, &g_wallet).detach();
  std::thread(lock_both, &g_wallet, &g_till).detach();
  holding.wait();
}

int listen_with_clients(int clients) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  if (::bind(listener, generic, size) != 0 || ::listen(listener, 8) != 0) ::_exit(1);
  ::getsockname(listener, generic, &size);
  for (; clients > 0; --clients) {
    const int client = ::socket(AF_INET, SOCK_STREAM, 0);
    if (::connect(client, generic, size) != 0 || ::write(client, "GET\n", 4) != 4) ::_exit(1);
  }
  return listener;
}

}  // namespace

int main(int argc, char** argv) {
  std::array<int, 2> ready{};
  if (argc < 4 || ::pipe(ready.data()) != 0) return 2;
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const std::string mode = argv[3];
  bool is_first = true;
  for (int count = std::stoi(argv[1]); is_first && count > 1; --count) is_first = ::fork() != 0;
  start_workers(std::stoi(argv[2]) - 1);
  ::close(ready[1]);
  std::array<char, 4> input{};
  if (is_first && ::read(ready[0], input.data(), 1) != 0) return 1;
  ::close(ready[0]);
  if (!is_first) return ::pause();

  if (mode == "deadlock" || mode == "busy") deadlock();
  if (mode == "busy") {
    std::thread(compute).detach();
    std::thread(call_the_kernel).detach();
  }
  const int listener =
      mode == "listening" || mode == "exhausted" ? listen_with_clients(mode == "listening" ? 0 : 2) : -1;
  std::printf("%d\n", ::getpid());
  std::fflush(stdout);
  if (listener >= 0 && ::read(::accept(listener, nullptr, nullptr), input.data(), input.size()) > 0)
    serve_slowly();
  while (mode == "ticking") ::usleep(100'000);
  return ::pause();
}
