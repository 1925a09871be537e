// A small HTTP service whose requests run on a pool and call the inventory service: shop INVENTORY_PORT.
// When the inventory hangs, the pool fills up, and threadvitals says where its workers are.
#include <httplib.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>

#include <threadvitals/threadvitals.hpp>

namespace tv = threadvitals;

namespace shop {

/// Has the classic flaw: no time limit.
[[gnu::noinline]] bool reserve_stock(in_port_t inventory_port) {
  const int inventory = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address{AF_INET, htons(inventory_port), {htonl(INADDR_LOOPBACK)}};
  char answer = 'n';
  if (::connect(inventory, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    ::recv(inventory, &answer, 1, 0);
  }
  ::close(inventory);
  return answer == 'y';
}

[[gnu::noinline]] std::string check_out(const std::string& cart, in_port_t inventory_port) {
  if (!reserve_stock(inventory_port)) throw std::runtime_error("the inventory is not running");
  return "Cart " + cart + " is paid.\n";
}

/// Takes more requests at once than the pool has room for.
class Front : public httplib::Server {
 public:
  Front() {
    new_task_queue = [] { return new httplib::ThreadPool(32); };
    set_keep_alive_max_count(1);
  }

  int bind_to_loopback() {
    const int port = bind_to_any_port("127.0.0.1");
    ::listen(svr_sock_, SOMAXCONN);  // httplib's own backlog is 5.
    return port;
  }
};

}  // namespace shop

int main(int argc, char** argv) {
  const auto inventory_port = static_cast<in_port_t>(argc == 2 ? std::atoi(argv[1]) : 0);
  if (inventory_port == 0) {
    std::cerr << "usage: shop INVENTORY_PORT\n";
    return 2;
  }

  tv::Monitor monitor;
  tv::ThreadPool pool(tv::PoolOptions::fixed("checkout", 8, 16));

  shop::Front front;
  front.Get("/checkout", [&](const httplib::Request& request, httplib::Response& response) {
    const std::string cart = request.get_param_value("cart");
    try {
      auto receipt =
          pool.submit("check out cart " + cart, [=] { return shop::check_out(cart, inventory_port); });
      response.set_content(receipt.get(), "text/plain");
    } catch (const tv::Rejected& rejection) {
      response.status = 503;
      response.set_content(std::string(rejection.what()) + '\n', "text/plain");
    }
  });
  std::cout << "shop http://127.0.0.1:" << front.bind_to_loopback() << '\n';
  std::cout << "monitor http://127.0.0.1:" << monitor.port() << std::endl;
  return front.listen_after_bind() ? 0 : 1;
}
