// Something for the live page to show. Prints its Monitor's port, then obeys one order a line, and says
// "done" to each. What it starts is never stopped.
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <iostream>
#include <latch>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <threadvitals/threadvitals.hpp>
#include <utility>

namespace tv = threadvitals;

std::mutex g_carts, g_stock, g_ledger, g_gate;
std::array<std::mutex, 9> g_forks;

namespace {

template <class Body>
void start_thread(const std::string& name, Body body) {
  std::thread([name, body] {
    pthread_setname_np(pthread_self(), name.c_str());
    body();
  }).detach();
}

}  // namespace

namespace shop {

[[noreturn]] void await_reply(std::latch& started) {
  started.count_down();
  for (;;) ::pause();
}

void lock_both(std::mutex& first, std::mutex& second, std::latch& all_hold) {
  const std::lock_guard outer(first);
  all_hold.arrive_and_wait();
  const std::lock_guard inner(second);
}

void reserve_stock(std::latch& all_hold) { lock_both(g_carts, g_stock, all_hold); }
void release_stock(std::latch& all_hold) { lock_both(g_stock, g_carts, all_hold); }

void deadlock(const std::string& first, const std::string& second) {
  static std::latch both_hold(2);
  start_thread(first, [] { reserve_stock(both_hold); });
  start_thread(second, [] { release_stock(both_hold); });
  both_hold.wait();
}

void ring(std::size_t size) {
  static std::latch all_hold(static_cast<std::ptrdiff_t>(size));
  for (std::size_t i = 0; i < size; ++i) {
    start_thread("diner-" + std::to_string(i),
                 [=] { lock_both(g_forks.at(i), g_forks.at((i + 1) % size), all_hold); });
  }
}

/// Two tasks hold both workers, one is queued, and three are rejected.
void exhaust(const std::string& name, const std::string& label) {
  static tv::ThreadPool pool(tv::PoolOptions::fixed(name, 2, 1));
  for (const std::string& each : {label, std::string("refund")}) {
    static std::latch* running = nullptr;
    running = new std::latch(1);
    pool.execute(each, [] { await_reply(*running); });
    running->wait();
  }
  for (int i = 0; i < 4; ++i) (void)pool.try_execute([] {});
}

/// The main thread holds `g_ledger` until it is told to let go, and three clerks want it.
void post_entry() { const std::lock_guard lock(g_ledger); }

void hold_up_clerks() {
  g_ledger.lock();
  for (int i = 0; i < 3; ++i) start_thread("clerk-" + std::to_string(i), post_entry);
}

void open_gate() { const std::lock_guard lock(g_gate); }

/// A second stall: the keeper holds `g_gate`, two porters want it, and a foreman joins one of them.
void hold_up_porters() {
  static std::latch held(1);
  start_thread("keeper", [] {
    g_gate.lock();
    await_reply(held);
  });
  held.wait();
  start_thread("porter-0", open_gate);
  start_thread("foreman", [] {
    std::thread([] {
      pthread_setname_np(pthread_self(), "porter-1");
      open_gate();
    }).join();
  });
}

void lock_file(const std::string& path) { ::flock(::open(path.c_str(), O_RDONLY | O_CLOEXEC), LOCK_EX); }

template <int Size>
void fill_shelf(std::latch& started) {
  await_reply(started);
}

template <int... Sizes>
void fill_shelves(std::integer_sequence<int, Sizes...> /*sizes*/) {
  static std::latch started(sizeof...(Sizes));
  for (auto* fill : {fill_shelf<Sizes>...}) start_thread("shelver", [fill] { fill(started); });
  started.wait();
}

[[noreturn]] void crunch_numbers() {
  for (std::atomic<unsigned> sum = 0;;) ++sum;
}

tv::ThreadPool& reports() {
  static tv::ThreadPool pool(tv::PoolOptions::fixed("reports", 1, 1));
  return pool;
}

/// One task holds the worker, one is queued, and one is rejected.
void fill_reports(void (*work)()) {
  std::latch running(1);
  const tv::TaskContext request("req=r7");
  reports().execute(tv::TaskOptions{.label = "monthly report", .kind = "monthly"}, [&running, work] {
    running.count_down();
    work();
  });
  running.wait();
  for (int i = 0; i < 2; ++i) (void)reports().try_execute("next report", [] {});
}

/// Tasks that come at random, and each take a while.
void traffic(const std::string& name, std::size_t threads, int mean_gap_ms, int mean_run_ms) {
  start_thread("acceptor", [=] {
    tv::ThreadPool pool(tv::PoolOptions::fixed(name, threads, 200));
    std::minstd_rand random(threads);
    const auto some_time = [&](int mean) { return std::chrono::milliseconds(random() % (2 * mean)); };
    for (;;) {
      pool.try_execute(random() % 2 == 0 ? "price cart" : "get product",
                       [time = some_time(mean_run_ms)] { std::this_thread::sleep_for(time); });
      std::this_thread::sleep_for(some_time(mean_gap_ms));
    }
  });
}

}  // namespace shop

namespace crowd {

void descend(unsigned path, std::latch& started);
void go_left(unsigned path, std::latch& started) { descend(path, started); }
void go_right(unsigned path, std::latch& started) { descend(path, started); }

/// The bits of `path` choose the calls, so each number has a stack of its own.
void descend(unsigned path, std::latch& started) {
  if (path == 1) shop::await_reply(started);
  (path % 2 == 0 ? go_left : go_right)(path / 2, started);
}

void needle(std::latch& started) { shop::await_reply(started); }

/// 2,000 threads: a pool's 1,000 share one stack, and the others all differ.
void gather() {
  static std::latch started(2000);
  static tv::ThreadPool pool(tv::PoolOptions::fixed("sessions", 1000, 1000));
  for (unsigned i = 0; i < 1000; ++i)
    pool.execute("session " + std::to_string(i), [] { shop::await_reply(started); });
  for (unsigned i = 1; i < 1000; ++i)
    start_thread("walker-" + std::to_string(i), [i] { descend(i, started); });
  start_thread("odd-one", [] { needle(started); });
  started.wait();
}

void connect_all() {
  static std::latch started(600);
  for (int i = 0; i < 600; ++i)
    start_thread("conn-" + std::to_string(i) + "-rx", [] { shop::await_reply(started); });
  started.wait();
}

}  // namespace crowd

int main() {
  tv::allow_agent();
  const tv::Monitor monitor({.listen = "127.0.0.1:0"});
  std::cout << monitor.port() << std::endl;
  for (std::string order; std::getline(std::cin, order);) {
    if (order == "traffic") shop::traffic("orders", 16, 20, 220);
    if (order == "more traffic") shop::traffic("search", 8, 60, 200);
    if (order == "deadlock") shop::deadlock("checkout", "restock");
    if (order.starts_with("ring ")) shop::ring(std::stoul(order.substr(order.find(' '))));
    if (order == "exhaust") shop::exhaust("payments", "charge card");
    if (order == "crowd") crowd::gather();
    if (order == "connections") crowd::connect_all();
    if (order == "hold up clerks") shop::hold_up_clerks();
    if (order == "hold up porters") shop::hold_up_porters();
    if (order == "shelves") shop::fill_shelves(std::make_integer_sequence<int, 10>());
    if (order.starts_with("hold /")) shop::lock_file(order.substr(order.find('/')));
    if (order.starts_with("want /"))
      start_thread("filer", [order] { shop::lock_file(order.substr(order.find('/'))); });
    if (order == "lock") g_ledger.lock();
    if (order == "unlock") g_ledger.unlock();
    if (order == "reports wait") shop::fill_reports(shop::post_entry);
    if (order == "reports drain") (void)shop::reports().wait_idle(std::chrono::minutes(1));
    if (order == "reports compute") shop::fill_reports(shop::crunch_numbers);
    if (order == "odd names") {
      shop::exhaust("<img src=x onerror=alert(1)>\"订单'&amp;\n\xE8\xAE",
                    "</td><script>alert(2)</script>\xE2\x80\xAE\x1B[31m" + std::string(40, 'W'));
      shop::deadlock("<b>bold</b>", "__proto__");
    }
    std::cout << "done" << std::endl;
  }
  ::_exit(0);
}
