// What the interceptor adds to a call. A whole call, over an in-process channel, varies by more than the
// interceptor takes, and includes the slower path that gRPC takes for any interceptor. So the interceptor's
// own work is also timed alone, by replaying a real call's events to it.
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/client_unary_call.h>

#include <threadvitals/adapters/grpc.hpp>

#include "adapters/cost_table.hpp"
#include "shop_service.hpp"

namespace threadvitals::bench {
namespace {

namespace experimental = grpc::experimental;
using Hook = experimental::InterceptionHookPoints;

double calls_cost(int calls, int threads, detail::InterceptorFactories interceptors) {
  shop::Service service;
  grpc::ServerBuilder builder;
  builder.RegisterService(&service).experimental().SetInterceptorCreators(std::move(interceptors));
  const auto server = builder.BuildAndStart();
  const auto channel = server->InProcessChannel({});
  return cpu_per_task(calls, threads, [&](int share) {
    const grpc::Slice cart("cart");
    const grpc::internal::RpcMethod price("/shop.Shop/Price", grpc::internal::RpcMethod::NORMAL_RPC, channel);
    for (int i = 0; i < share; ++i) {
      grpc::ClientContext context;
      shop::Bytes reply;
      if (!grpc::internal::BlockingUnaryCall(channel.get(), price, &context, shop::Bytes(&cart, 1), &reply)
               .ok()) {
        throw std::runtime_error("a call failed");
      }
    }
  });
}

struct Event : grpc::internal::InterceptorBatchMethodsImpl {
  void Proceed() override {}
};

/// Plays a unary call to new interceptors of another factory, many times for each real call.
class Replayer : public experimental::ServerInterceptorFactoryInterface {
 public:
  Replayer(detail::InterceptorFactories factories, int times)
      : factories_(std::move(factories)), times_(times) {}

  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* info) override {
    Event request;
    request.AddInterceptionHookPoint(Hook::POST_RECV_INITIAL_METADATA);
    request.AddInterceptionHookPoint(Hook::POST_RECV_MESSAGE);
    request.SetRecvMessage(info, nullptr);
    Event answer;
    grpc_status_code code = GRPC_STATUS_OK;
    std::string nothing;
    answer.AddInterceptionHookPoint(Hook::PRE_SEND_STATUS);
    answer.SetSendStatus(&code, &nothing, &nothing);
    for (int i = 0; i < times_; ++i) {
      for (const auto& factory : factories_) {
        const std::unique_ptr<experimental::Interceptor> interceptor(factory->CreateServerInterceptor(info));
        interceptor->Intercept(&request);
        interceptor->Intercept(&answer);
      }
    }
    return nullptr;
  }

 private:
  const detail::InterceptorFactories factories_;
  const int times_;
};

double whole_call_cost(int threads, bool hooked) {
  PoolProbe probe;
  return calls_cost(2048, threads, hooked ? grpc_interceptors(probe) : detail::InterceptorFactories());
}

double interceptor_cost(int threads, bool hooked) {
  PoolProbe probe;
  const int times = (1 << 19) / threads;
  detail::InterceptorFactories replayer;
  replayer.push_back(
      std::make_unique<Replayer>(hooked ? grpc_interceptors(probe) : detail::InterceptorFactories(), times));
  return calls_cost(threads, threads, std::move(replayer)) / times;
}

}  // namespace
}  // namespace threadvitals::bench

int main() {
  using namespace threadvitals::bench;
  print_heading("Nanoseconds of CPU that hooking adds to a gRPC call (and the cost without it)");
  print_row("The interceptor's own work", interceptor_cost);
  print_row("A whole call, client included", whole_call_cost);
}
