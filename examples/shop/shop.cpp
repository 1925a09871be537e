// A small HTTP service whose requests run on a pool and call the inventory service. When the inventory
// hangs, the pool fills up, and threadvitals says where its workers are.
//   shop INVENTORY_PORT [STUCK_AFTER_SECONDS]
#include <httplib.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>

#include <threadvitals/adapters/httplib.hpp>
#include <threadvitals/threadvitals.hpp>

#include "operations.hpp"

namespace tv = threadvitals;
using namespace std::chrono_literals;

namespace shop {

struct Job {
  void operator()() const { operation(order); }

  void (*operation)(const Order&);
  Order order;
};

/// Takes more requests at once than the pool has room for.
class Front : public httplib::Server {
 public:
  Front(tv::ThreadPool& pool, tv::ExecutorGroup<std::string>& sales, in_port_t inventory_port)
      : pool_(pool), sales_(sales), inventory_port_(inventory_port) {
    tv::use_thread_pool(*this, tv::PoolOptions::fixed("http", 32, 128));
    set_keep_alive_max_count(1);
  }

  /// Serves /NAME?cart=CART. With &patience=MILLISECONDS, an order that has not begun by then is not run.
  void offer(const std::string& name, void (*operation)(const Order&)) {
    Get('/' + name, [=, this](const httplib::Request& request, httplib::Response& response) {
      // A dump shows the context for this task, for the order's, and for any that the order submits.
      const tv::TaskContext context("req=r" + std::to_string(++requests_));
      tv::relabel(request.method + ' ' + request.path);

      const Order order{request.get_param_value("cart"), inventory_port_, pool_, sales_};
      const std::string label = name + " cart " + order.cart;
      try {
        tv::TaskOptions options{.label = label, .kind = name};
        if (request.has_param("patience"))
          options.expires_after = std::chrono::milliseconds(std::stoi(request.get_param_value("patience")));
        pool_.submit(options, Job{operation, order}).get();
        response.set_content(label + ": done\n", "text/plain");
      } catch (const std::exception& error) {  // A tv::Rejected, a tv::Expired, or what the operation threw.
        response.status = 503;
        response.set_content(label + ": " + error.what() + '\n', "text/plain");
      }
    });
  }

  int bind_to_loopback() {
    const int port = bind_to_any_port("127.0.0.1");
    ::listen(svr_sock_, SOMAXCONN);  // httplib's own backlog is 5.
    return port;
  }

 private:
  tv::ThreadPool& pool_;
  tv::ExecutorGroup<std::string>& sales_;
  in_port_t inventory_port_;
  std::atomic<std::uint64_t> requests_{0};
};

}  // namespace shop

int main(int argc, char** argv) {
  const int inventory_port = argc > 1 ? std::atoi(argv[1]) : 0;
  const std::chrono::seconds stuck_after(argc > 2 ? std::atoi(argv[2]) : 60);
  if (argc > 3 || inventory_port < 1 || inventory_port > 65535 || stuck_after.count() < 1) {
    std::cerr << "usage: shop INVENTORY_PORT [STUCK_AFTER_SECONDS]\n";
    return 2;
  }

  // Before any thread starts, so that only `sigwait` takes it.
  sigset_t termination;
  sigemptyset(&termination);
  sigaddset(&termination, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &termination, nullptr);

  tv::Monitor monitor;  // THREADVITALS_POOLS_FILE names a file that tunes the pools below while they run.
  auto options = tv::PoolOptions::fixed("orders", 8, 16);
  options.stuck_after = stuck_after;
  tv::ExecutorGroup<std::string> sales({.name = "sales", .lanes = 1}, shop::book_sales);
  tv::ThreadPool pool(options);

  tv::ThreadPool chores(tv::PoolOptions::fixed("chores", 1, 4));
  const tv::Periodic collector =
      chores.every(10min, {.label = "empty the vending machine", .kind = "collect", .delay = 1ms},
                   [&sales] { sales.execute("vending machine", "coins"); });

  shop::Front front(pool, sales, static_cast<in_port_t>(inventory_port));
  front.offer("checkout", shop::check_out);
  front.offer("restock", shop::restock);
  front.offer("recommend", shop::recommend);
  front.offer("pay", shop::pay);
  front.offer("refund", shop::refund);
  front.offer("invoice", shop::print_invoice);
  front.offer("bundle", shop::buy_bundle);
  front.offer("receipt", shop::send_receipt);
  front.offer("sale", shop::record_sale);
  std::cout << "shop http://127.0.0.1:" << front.bind_to_loopback() << '\n';
  std::cout << "monitor http://127.0.0.1:" << monitor.port() << std::endl;
  const std::jthread listener([&] {
    if (!front.listen_after_bind()) std::quick_exit(1);
  });

  int signal = 0;
  sigwait(&termination, &signal);
  while (!front.is_running()) std::this_thread::sleep_for(1ms);  // Until then, httplib ignores `stop`.
  front.stop();
  if (!tv::drain(20s)) std::quick_exit(1);  // The destructors would wait for what hangs.
}
