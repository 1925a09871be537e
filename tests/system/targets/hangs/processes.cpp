// Hangs that reach into another process. Lock files are made in the working folder.
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <memory>
#include <mutex>

#include "hangs.hpp"

std::mutex g_connection, g_inherited;

namespace hang {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe(ends.data()) != 0) std::abort();
    read_end = ends[0];
    write_end = ends[1];
  }
  int read_end = -1;
  int write_end = -1;
};

/// What both processes see.
struct Shared {
  pthread_barrier_t both_hold;
  std::array<pthread_mutex_t, 2> mutexes;
};

Shared& make_shared_memory() {
  auto* shared = static_cast<Shared*>(
      ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  pthread_barrierattr_t barrier;
  ::pthread_barrierattr_init(&barrier);
  ::pthread_barrierattr_setpshared(&barrier, PTHREAD_PROCESS_SHARED);
  ::pthread_barrier_init(&shared->both_hold, &barrier, 2);
  pthread_mutexattr_t mutex;
  ::pthread_mutexattr_init(&mutex);
  ::pthread_mutexattr_setpshared(&mutex, PTHREAD_PROCESS_SHARED);
  for (pthread_mutex_t& each : shared->mutexes) ::pthread_mutex_init(&each, &mutex);
  return *shared;
}

pid_t start_process(const char* name, const std::function<void()>& body) {
  const pid_t pid = ::fork();
  if (pid != 0) return pid;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  ::prctl(PR_SET_NAME, name);
  body();
  stay();
}

/// `command` is one of fcntl's, or 0 for flock.
OWN_FRAME void lock_file(const char* path, int command) {
  const int file = ::open(path, O_CREAT | O_RDWR, 0600);
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if ((command == 0 ? ::flock(file, LOCK_EX) : ::fcntl(file, command, &whole)) != 0) std::abort();
}

void cross_files(int command) {
  Shared& shared = make_shared_memory();
  const auto lock_both = [&](const char* first, const char* second) {
    lock_file(first, command);
    ::pthread_barrier_wait(&shared.both_hold);
    lock_file(second, command);
  };
  start_process("indexer", [&] { lock_both("b.lock", "a.lock"); });
  lock_both("a.lock", "b.lock");
}

OWN_FRAME void lock_both(Shared& shared, int first) {
  ::pthread_mutex_lock(&shared.mutexes.at(first));
  ::pthread_barrier_wait(&shared.both_hold);
  ::pthread_mutex_lock(&shared.mutexes.at(1 - first));
  stay();
}

OWN_FRAME void log_requests() {
  for (long i = 0;; ++i) std::printf("GET /index.html 200 %ld\n", i);
}

/// It waits for its child before it reads what the child writes.
OWN_FRAME void run_converter() {
  const Pipe output;
  const pid_t child = start_process("converter", [&] {
    ::dup2(output.write_end, STDOUT_FILENO);
    ::close(output.read_end);
    log_requests();
  });
  ::close(output.write_end);
  ::waitpid(child, nullptr, 0);
  stay();
}

OWN_FRAME void spawn_helper() {
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): the wait in the parent is the point
  if (::vfork() == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    stay();
  }
  stay();
}

OWN_FRAME void ask_database(int connection) {
  const std::lock_guard lock(g_connection);
  char answer = 0;
  ::recv(connection, &answer, 1, 0);
}

/// Its workers share one connection to a server that accepts it and never answers.
void use_silent_server(sockaddr* address, socklen_t size) {
  const int listener = ::socket(address->sa_family, SOCK_STREAM, 0);
  if (::bind(listener, address, size) != 0 || ::listen(listener, 1) != 0 ||
      ::getsockname(listener, address, &size) != 0)
    std::abort();
  start_process("database", [&] { ::accept(listener, nullptr, nullptr); });
  const int connection = ::socket(address->sa_family, SOCK_STREAM, 0);
  if (::connect(connection, address, size) != 0) std::abort();
  start_threads("worker", 4, [=] { ask_database(connection); });
}

OWN_FRAME void accept_in_turn(pthread_mutex_t& mutex, int listener) {
  ::pthread_mutex_lock(&mutex);
  ::accept(listener, nullptr, nullptr);
  stay();
}

sockaddr_in loopback_port(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<std::uint16_t>(port)),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/// Each thousand is in a table of descriptors that one thread has to itself. In the process's own, so many
/// would slow every other test's search for a pipe's other end. In unreceived messages they would count
/// against the user, whose other processes could then pass no descriptor.
void listen_on_ports(int first, int last) {
  constexpr int per_table = 1000;
  for (int from = first; from <= last; from += per_table) {
    const auto listening = std::make_shared<std::promise<void>>();
    const std::future<void> done = listening->get_future();
    start_thread("listener", [=] {
      if (::unshare(CLONE_FILES) != 0) std::abort();
      for (int port = from; port < from + per_table && port <= last; ++port) {
        const sockaddr_in address = loopback_port(port);
        const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
        if (::bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
            ::listen(listener, 1) != 0)
          std::abort();
      }
      listening->set_value();
      stay();
    });
    done.wait();
  }
}

}  // namespace hang

Hangs hangs_across_processes() {
  using namespace hang;
  Hangs all;
  all["flock"] = [] { cross_files(0); };
  all["ofd"] = [] { cross_files(F_OFD_SETLKW); };
  all["posix"] = [] {
    Shared& shared = make_shared_memory();
    start_process("backup", [&] {
      lock_file("a.lock", F_SETLKW);
      ::pthread_barrier_wait(&shared.both_hold);
    });
    ::pthread_barrier_wait(&shared.both_hold);
    lock_file("a.lock", F_SETLKW);
  };
  all["shared"] = [] {
    Shared& shared = make_shared_memory();
    start_process("indexer", [&] { lock_both(shared, 1); });
    lock_both(shared, 0);
  };
  all["pipe"] = run_converter;
  all["log"] = [] {
    const Pipe log;
    start_process("logshipper", [&] { ::close(log.write_end); });
    ::close(log.read_end);
    ::dup2(log.write_end, STDOUT_FILENO);
    start_threads("worker", 8, log_requests);
  };
  all["slow-reader"] = [] {
    const Pipe log;
    start_process("logshipper", [&] {
      for (char byte = 0; ::read(log.read_end, &byte, 1) > 0;) ::usleep(20'000);
    });
    ::close(log.read_end);
    ::dup2(log.write_end, STDOUT_FILENO);
    log_requests();
  };
  // It reads a buffer's worth from its standard input, and takes 20 ms for each line of that.
  all["line-reader"] = [] {
    for (int byte = 0; (byte = std::getchar()) != EOF;) ::usleep(byte == '\n' ? 20'000 : 0);
  };
  // The kernel lists listeners first, so the one connection is beyond what is read. It never has room.
  all["many-sockets"] = [] {
    constexpr int first = 1025, last = 55'024;
    Shared& shared = make_shared_memory();
    start_process("listeners", [&] {
      listen_on_ports(first, last);
      ::pthread_barrier_wait(&shared.both_hold);
    });
    ::pthread_barrier_wait(&shared.both_hold);
    const sockaddr_in address = loopback_port(last);
    const int connection = ::socket(AF_INET, SOCK_STREAM, 0);
    if (::connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) std::abort();
    std::puts("ready");
    std::fflush(stdout);
    ::dup2(connection, STDOUT_FILENO);
    log_requests();
  };
  all["own-flock"] = [] {
    lock_file("a.lock", 0);
    start_threads("worker", 20, [] { lock_file("a.lock", 0); });
  };
  all["twin-flock"] = [] {
    lock_file("a.lock", 0);
    ::prctl(PR_SET_NAME, "job");
    start_process("job", [] { lock_file("a.lock", 0); });
  };
  all["signalled-pipe"] = [] {
    std::signal(SIGALRM, [](int) {});
    ::ualarm(700'000, 700'000);
    run_converter();
  };
  all["vfork"] = [] { start_thread("spawner", spawn_helper); };
  all["tcp"] = [] {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    use_silent_server(reinterpret_cast<sockaddr*>(&address), sizeof address);
  };
  all["unix"] = [] {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = "db.sock"};
    use_silent_server(reinterpret_cast<sockaddr*>(&address), sizeof address);
  };
  all["supervisor"] = [] { ::waitpid(start_process("worker", [] {}), nullptr, 0); };
  all["quiet-pipe"] = [] {
    const Pipe events;
    start_process("watcher", [] {});
    ::close(events.write_end);
    for (char event = 0; ::read(events.read_end, &event, 1) > 0;) {
    }
  };
  all["prefork"] = [] {
    Shared& shared = make_shared_memory();
    const int listener = ::socket(AF_UNIX, SOCK_STREAM, 0);
    const sockaddr_un address{.sun_family = AF_UNIX, .sun_path = "web.sock"};
    if (::bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        ::listen(listener, 1) != 0)
      std::abort();
    for (int i = 0; i < 3; ++i) start_process("worker", [&] { accept_in_turn(shared.mutexes[0], listener); });
    ::wait(nullptr);
  };
  // The thread that forked still holds the lock in the child, where it has another id.
  all["forked"] = [] {
    g_inherited.lock();
    start_process("daemon", [] { start_thread("waiter", [] { g_inherited.lock(); }); });
  };
  return all;
}
