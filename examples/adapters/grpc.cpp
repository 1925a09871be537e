// A synchronous gRPC server whose CheckOut hangs until you press Enter. Four such calls take its threads,
// and the next gets "Server Threadpool Exhausted", which the monitor records as an incident.
#include <grpcpp/grpcpp.h>

#include <iostream>
#include <latch>
#include <threadvitals/adapters/grpc.hpp>
#include <threadvitals/monitor.hpp>

#include "shop_service.hpp"

std::latch restocked(1);

[[gnu::noinline]] void reserve_stock() { restocked.wait(); }

struct Shop : shop::Service {
  grpc::Status CheckOut(grpc::ServerContext* context, const shop::Bytes* cart, shop::Bytes* bill) override {
    reserve_stock();
    return Price(context, cart, bill);
  }
};

int main() {
  threadvitals::Monitor monitor;
  grpc::ServerBuilder builder;
  threadvitals::PoolProbe probe({.name = "orders", .max_threads = 4});
  builder.experimental().SetInterceptorCreators(threadvitals::grpc_interceptors(probe));

  Shop shop;
  int port = 0;
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(5));  // One of them only polls.
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port).RegisterService(&shop);
  const auto server = builder.BuildAndStart();
  std::cout << "127.0.0.1:" << port << std::endl;
  std::cin.get();
  restocked.count_down();
  server->Shutdown();
  std::cout << probe.stats().completed << " tasks\n";
}
