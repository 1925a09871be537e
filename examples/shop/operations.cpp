#include "operations.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <mutex>
#include <stdexcept>
#include <thread>

namespace shop {

std::mutex stock_mutex, wallet_mutex, till_mutex, printer_mutex;

[[gnu::noinline]] void reserve_stock(const Order& order) {
  const int inventory = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address{AF_INET, htons(order.inventory_port), {htonl(INADDR_LOOPBACK)}};
  char answer = 'n';
  if (::connect(inventory, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    ::recv(inventory, &answer, 1, 0);
  }
  ::close(inventory);
  if (answer != 'y') throw std::runtime_error("the inventory is not running");
}

void check_out(const Order& order) { reserve_stock(order); }

void restock(const Order& order) {
  const std::lock_guard stock(stock_mutex);
  reserve_stock(order);
}

void recommend(const Order& order) {
  const auto enough = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  volatile std::size_t score = order.cart.size();
  while (std::chrono::steady_clock::now() < enough) {
    for (std::size_t product = 0; product < 1'000'000; ++product) score = score * 31 + product;
  }
}

void pay(const Order& order) {
  const std::lock_guard wallet(wallet_mutex);
  reserve_stock(order);
  const std::lock_guard till(till_mutex);
}

void refund(const Order& order) {
  const std::lock_guard till(till_mutex);
  reserve_stock(order);
  const std::lock_guard wallet(wallet_mutex);
}

void print_invoice(const Order& order) {
  std::thread([&order] {
    printer_mutex.lock();
    if (order.cart == "empty") return;
    printer_mutex.unlock();
  }).join();
  const std::lock_guard printer(printer_mutex);
}

void buy_bundle(const Order& order) {
  reserve_stock(order);
  order.pool.submit("price bundle " + order.cart, [] {}).get();
}

void send_receipt(const Order& order) {
  order.pool.execute("mail receipt " + order.cart,
                     [cart = order.cart] { throw std::out_of_range("cart " + cart + " has no address"); });
}

void record_sale(const Order& order) { order.sales.execute("till-1", order.cart); }

void book_sales(threadvitals::Batch<std::string> carts) {
  for (const std::string& cart : carts.messages) {
    if (cart == "empty") throw std::invalid_argument("an empty cart has no total");
  }
}

}  // namespace shop
