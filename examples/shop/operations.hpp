// What the shop does for its customers. Each operation has one classic flaw, for the demo to bring out.
#pragma once

#include <netinet/in.h>

#include <string>

#include <threadvitals/executor_group.hpp>
#include <threadvitals/thread_pool.hpp>

namespace shop {

struct Order {
  std::string cart;
  in_port_t inventory_port;
  /// The pool that the operation runs on.
  threadvitals::ThreadPool& pool;
  threadvitals::ExecutorGroup<std::string>& sales;
};

/// Calls the inventory with no time limit.
void check_out(const Order& order);

/// Holds a lock while it calls the inventory.
void restock(const Order& order);

/// Computes for 20 seconds.
void recommend(const Order& order);

/// These two take the same locks in opposite orders.
void pay(const Order& order);
void refund(const Order& order);

/// Its helper thread returns early, and leaves a lock held.
void print_invoice(const Order& order);

/// Waits for another task of its own pool.
void buy_bundle(const Order& order);

/// Leaves a task behind whose exception nobody catches.
void send_receipt(const Order& order);

/// Queues the sale for `book_sales`, which throws on an empty cart, and has no `on_failure`.
void record_sale(const Order& order);
void book_sales(threadvitals::Batch<std::string> carts);

}  // namespace shop
