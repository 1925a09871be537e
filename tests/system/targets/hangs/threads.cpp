// Hangs within one process.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <future>
#include <iostream>
#include <latch>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "hangs.hpp"

std::mutex g_db, g_left, g_right, g_gate;
std::array<pthread_mutex_t, 3> g_inheriting;
pthread_rwlock_t g_catalog = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
std::once_flag g_codecs;
std::shared_mutex g_prices;
std::timed_mutex g_printer;
std::recursive_timed_mutex g_ledger;

struct Jobs {
  std::mutex mutex;
  std::condition_variable more;
};

namespace hang {

std::latch both_hold(2);
volatile long sink;

OWN_FRAME void transfer(std::mutex& from, std::mutex& to) {
  const std::lock_guard first(from);
  both_hold.arrive_and_wait();
  const std::lock_guard second(to);
}

void cross_inheriting_mutexes(int count) {
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  for (pthread_mutex_t& mutex : g_inheriting) ::pthread_mutex_init(&mutex, &attributes);
  auto* all_hold = new std::latch(count);
  for (int i = 0; i < count; ++i) {
    start_thread(std::array{"left", "right", "third"}.at(i), [=] {
      ::pthread_mutex_lock(&g_inheriting.at(i));
      all_hold->arrive_and_wait();
      ::pthread_mutex_lock(&g_inheriting.at((i + 1) % count));
      stay();
    });
  }
}

OWN_FRAME void stop_flusher() {
  const std::lock_guard lock(g_db);
  std::thread([] {
    ::prctl(PR_SET_NAME, "flusher");
    const std::lock_guard again(g_db);
  }).join();
}

/// Makes glibc tell debuggers that a thread's id lies elsewhere, as a later release might.
void pose_as_another_layout() {
  auto* field =
      static_cast<std::uint32_t*>(::dlvsym(RTLD_DEFAULT, "_thread_db_pthread_tid", "GLIBC_PRIVATE"));
  if (field == nullptr) std::abort();
  auto* offset = reinterpret_cast<char*>(field + 2);
  char* page = offset - reinterpret_cast<std::uintptr_t>(offset) % ::getpagesize();
  if (::mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) std::abort();
  field[2] += 8;
}

OWN_FRAME void write_report(std::FILE* stream) {
  ::flockfile(stream);
  both_hold.arrive_and_wait();
  const std::lock_guard lock(g_db);
}

OWN_FRAME void update_state(std::FILE* stream) {
  const std::lock_guard lock(g_db);
  both_hold.arrive_and_wait();
  std::fprintf(stream, "%ld\n", sink);
}

void cross_stream(std::FILE* stream) {
  start_thread("reporter", [=] { write_report(stream); });
  start_thread("updater", [=] { update_state(stream); });
}

/// Its initialiser is whatever `while_loading` is.
std::function<void()> while_loading;
OWN_FRAME long settings() {
  static const long level = (while_loading(), sink);
  return level;
}

OWN_FRAME void load_codecs() {
  std::call_once(g_codecs, while_loading);
  sink = 1;
}

/// One thread initialises and then wants a lock, which another holds while it waits for the initialiser.
void cross_initialiser(void (*initialise)()) {
  while_loading = [] {
    both_hold.arrive_and_wait();
    const std::lock_guard lock(g_db);
  };
  start_thread("loader", initialise);
  const std::lock_guard lock(g_db);
  both_hold.arrive_and_wait();
  initialise();
}

void list_libraries(void (*meanwhile)()) {
  ::dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void* call) { return reinterpret_cast<void (*)()>(call)(), 1; },
      reinterpret_cast<void*>(meanwhile));
}

OWN_FRAME void allocate(std::size_t bytes) {
  void* volatile block = std::malloc(bytes);
  std::free(block);
  sink = 1;
}

OWN_FRAME void on_tick(int) {
  allocate(5000);
  sink = 2;
}

/// Signals the calling thread again and again.
void tick(int microseconds, void (*handler)(int)) {
  std::signal(SIGALRM, handler);
  start_thread("ticker", [=, target = ::pthread_self()] {
    for (;; ::usleep(microseconds)) ::pthread_kill(target, SIGALRM);
  });
}

OWN_FRAME void refresh_cache() {
  const std::lock_guard lock(g_db);
  both_hold.count_down(2);
  ::sleep(100'000);
}

OWN_FRAME void handle_request() {
  both_hold.wait();
  const std::lock_guard lock(g_db);
}

OWN_FRAME void slow_query() {
  for (;; ::usleep(5000)) {
    const std::lock_guard lock(g_db);
    ::usleep(20'000);
  }
}

OWN_FRAME void find_item() {
  // It is refused from the moment that the writer waits.
  while (::pthread_rwlock_tryrdlock(&g_catalog) == 0) ::pthread_rwlock_unlock(&g_catalog);
  ::pthread_rwlock_rdlock(&g_catalog);
  stay();
}

OWN_FRAME void add_item() {
  ::pthread_rwlock_wrlock(&g_catalog);
  stay();
}

OWN_FRAME void read_prices() { const std::shared_lock lock(g_prices); }
OWN_FRAME void write_prices() { const std::lock_guard lock(g_prices); }
OWN_FRAME void print_page() { const std::lock_guard lock(g_printer); }
OWN_FRAME void post_entry() { const std::lock_guard lock(g_ledger); }
OWN_FRAME void await_quote() { sink = (new std::promise<long>)->get_future().get(); }

OWN_FRAME void take_turns(int poller) {
  const std::lock_guard lock(g_db);
  epoll_event event{};
  ::epoll_wait(poller, &event, 1, -1);
}

OWN_FRAME void await_connection() {
  wait_for_work();
  sink = 1;
}

OWN_FRAME void refill_cache() {
  const std::lock_guard lock(g_db);
  both_hold.count_down(2);
  await_connection();
}

OWN_FRAME void dispatch(void (*handler)()) {
  handler();
  sink = 1;
}

OWN_FRAME void parse_forever() {
  while (true) sink = sink + 1;
}

OWN_FRAME void descend(int levels, const std::function<void()>& at_the_bottom) {
  levels > 0 ? descend(levels - 1, at_the_bottom) : at_the_bottom();
  sink = levels;
}

void cross_mutexes(int depth = 0) {
  start_thread("left", [=] { descend(depth, [] { transfer(g_left, g_right); }); });
  start_thread("right", [=] { descend(depth, [] { transfer(g_right, g_left); }); });
}

/// 10,000 threads with small stacks, and then a deadlock once a line is read.
void crowd_then_deadlock(int depth) {
  static std::latch all_down(10'000);
  static int levels = depth;
  pthread_attr_t small;
  ::pthread_attr_init(&small);
  ::pthread_attr_setstacksize(&small, std::size_t{128} * 1024);
  for (int i = 0; i < 10'000; ++i) {
    pthread_t thread{};
    const auto body = [](void*) -> void* {
      return descend(levels, [] { all_down.count_down(), stay(); }), nullptr;
    };
    if (::pthread_create(&thread, &small, body, nullptr) != 0) std::abort();
  }
  all_down.wait();
  std::puts("ready");
  std::fflush(stdout);
  if (std::getchar() != EOF) cross_mutexes(depth);
}

}  // namespace hang

Hangs hangs_in_threads() {
  using namespace hang;
  Hangs all;
  all["mutex"] = [] { cross_mutexes(); };
  all["signalled"] = [] {
    tick(10'000, [](int) {});
    start_thread("right", [] { transfer(g_right, g_left); });
    transfer(g_left, g_right);
  };
  all["inheriting"] = [] { cross_inheriting_mutexes(2); };
  all["inheriting-three"] = [] { cross_inheriting_mutexes(3); };
  all["join"] = stop_flusher;
  all["join-on-another-layout"] = [] { pose_as_another_layout(), stop_flusher(); };
  all["join-main"] = [] {
    start_thread("reaper", [main = ::pthread_self()] {
      const std::lock_guard lock(g_db);
      both_hold.count_down(2);
      ::pthread_join(main, nullptr);
    });
    both_hold.wait();
    g_db.lock();
  };
  all["stdio"] = [] { cross_stream(stderr); };
  all["stdio-file"] = [] { cross_stream(std::fopen("audit.log", "w")); };
  all["static"] = [] {
    while_loading = settings;
    settings();
  };
  all["static-crossed"] = [] { cross_initialiser([] { sink = settings(); }); };
  all["once"] = [] {
    while_loading = load_codecs;
    load_codecs();
  };
  all["once-crossed"] = [] { cross_initialiser(load_codecs); };
  all["loader"] = [] {
    start_thread("lister", [] { list_libraries([] { both_hold.arrive_and_wait(), g_db.lock(); }); });
    g_db.lock();
    both_hold.arrive_and_wait();
    list_libraries([] {});
  };
  all["malloc"] = [] {
    tick(1000, on_tick);
    while (true) allocate(3000);
  };
  all["convoy"] = [] {
    start_thread("refresher", refresh_cache);
    start_threads("worker", 12, handle_request);
  };
  // The holder waits on a condition, and shares only a dispatcher with those who ask for its lock.
  all["shared-frame"] = [] {
    start_threads("worker", 8, [] {
      static std::atomic<int> started;
      dispatch(started++ == 0 ? refill_cache : handle_request);
    });
  };
  all["reader"] = [] {
    start_thread("reader", [] {
      ::pthread_rwlock_rdlock(&g_catalog);
      start_thread("writer", add_item);
      find_item();
    });
  };
  all["shared-mutex"] = [] {
    g_prices.lock();
    start_thread("reader", read_prices);
  };
  all["shared-mutex-read"] = [] {
    g_prices.lock_shared();
    start_thread("writer", write_prices);
  };
  all["timed-mutex"] = [] {
    g_printer.lock();
    start_thread("spooler", print_page);
  };
  all["recursive-timed"] = [] {
    g_ledger.lock();
    std::thread(post_entry).join();
  };
  all["future"] = [] { start_thread("broker", await_quote); };
  all["exit"] = [] {
    static Jobs g_jobs;
    start_thread("jobs", [] {
      std::unique_lock lock(g_jobs.mutex);
      both_hold.count_down(2);
      g_jobs.more.wait(lock, [] { return false; });
    });
    both_hold.wait();
    g_jobs.mutex.lock();
    std::exit(0);
  };
  all["spin"] = [] { start_thread("parser", parse_forever); };
  all["contended"] = [] { start_threads("worker", 8, slow_query); };
  // Each waits for seconds, but the lock changes hands all the while.
  all["long-queue"] = [] {
    start_threads("worker", 50, [] {
      for (;; ::usleep(10'000)) {
        const std::lock_guard lock(g_db);
        ::usleep(200'000);
      }
    });
  };
  // In its second round, a barrier of two waits for the same value as a mutex does.
  all["barrier"] = [] {
    static pthread_barrier_t both;
    ::pthread_barrier_init(&both, nullptr, 2);
    start_thread("early", [] {
      while (true) ::pthread_barrier_wait(&both);
    });
    ::pthread_barrier_wait(&both);
  };
  all["reader-in-pool"] = [] {
    static std::condition_variable more;
    start_threads("worker", 2, [] {
      static std::atomic<int> turn;
      if (turn++ == 0) {
        ::pthread_rwlock_rdlock(&g_catalog);
        add_item();
      }
      std::unique_lock lock(g_db);
      more.wait(lock, [] { return false; });
    });
  };
  all["leader"] = [] {
    start_threads("worker", 8, [poller = ::epoll_create1(0)] {
      while (true) take_turns(poller);
    });
  };
  all["gate"] = [] {
    start_thread("passer", [] {
      while (true) g_gate.lock();
    });
    for (::usleep(500'000);; ::usleep(500'000)) g_gate.unlock();
  };
  // The passer waits for a mutex of its own. Each line that is read opens that gate, or signals the passer.
  all["passer"] = [] {
    static std::atomic<int> wakeups;
    std::signal(SIGHUP, [](int) { ++wakeups; });
    std::thread passer([] {
      ::prctl(PR_SET_NAME, "passer");
      for (;; ++wakeups) g_gate.lock();
    });
    for (std::string line; std::getline(std::cin, line); std::cout << "done" << std::endl) {
      const int before = wakeups;
      line == "open" ? g_gate.unlock() : static_cast<void>(::pthread_kill(passer.native_handle(), SIGHUP));
      while (wakeups == before) std::this_thread::yield();
    }
    stay();
  };
  all["self-ticked"] = [] {
    tick(100'000, [](int) {});
    g_db.lock();
    g_db.lock();
  };
  all["exit-join"] = [] {
    static std::thread replicator([] {
      ::prctl(PR_SET_NAME, "replicator");
      stay();
    });
    std::atexit([] { replicator.join(); });
    std::exit(0);
  };
  all["one-fifo"] = [] {
    ::mkfifo("jobs", 0600);
    start_threads("reader", 3, [] { ::close(::open("jobs", O_RDONLY | O_CLOEXEC)); });
  };
  all["own-fifos"] = [] {
    start_threads("reader", 3, [] {
      const std::string name = "jobs" + std::to_string(::syscall(SYS_gettid));
      ::mkfifo(name.c_str(), 0600);
      ::close(::open(name.c_str(), O_RDONLY | O_CLOEXEC));
    });
  };
  all["eight-spin"] = [] { start_threads("parser", 8, parse_forever); };
  all["idle"] = [] {};
  all["crowd"] = [] { crowd_then_deadlock(0); };
  all["deep-crowd"] = [] { crowd_then_deadlock(1000); };
  return all;
}
