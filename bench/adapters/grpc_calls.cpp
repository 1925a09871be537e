// What the interceptor adds to a call. A whole call, over an in-process channel, varies by more than the
// interceptor takes, and includes the slower path that gRPC takes for any interceptor. So the interceptor's
// own work is also timed alone, by replaying to it every batch that a real call was seen to have.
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

/// The hook points of each batch that a call shows to its interceptors.
using Script = std::vector<std::vector<Hook>>;

/// Does nothing for any call, but write down its batches if it is given a script.
class Bystander final : public experimental::ServerInterceptorFactoryInterface {
 public:
  explicit Bystander(Script* script = nullptr) : script_(script) {}

  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* /*info*/) override {
    return new Interceptor(script_);
  }

 private:
  struct Interceptor final : experimental::Interceptor {
    explicit Interceptor(Script* written) : script(written) {}

    void Intercept(experimental::InterceptorBatchMethods* batch) override {
      if (script != nullptr) {
        auto& hooks = script->emplace_back();
        for (int hook = 0; hook < static_cast<int>(Hook::NUM_INTERCEPTION_HOOKS); ++hook) {
          if (batch->QueryInterceptionHookPoint(Hook{hook})) hooks.push_back(Hook{hook});
        }
      }
      batch->Proceed();
    }

    Script* script;
  };

  Script* script_;
};

template <class Factory, class... Arguments>
detail::InterceptorFactories only(Arguments&&... arguments) {
  detail::InterceptorFactories factories;
  factories.push_back(std::make_unique<Factory>(std::forward<Arguments>(arguments)...));
  return factories;
}

struct Batch : grpc::internal::InterceptorBatchMethodsImpl {
  void Proceed() override {}
};

/// Plays a script to new interceptors of other factories, many times for each real call.
class Replayer final : public experimental::ServerInterceptorFactoryInterface {
 public:
  Replayer(Script script, detail::InterceptorFactories factories, int times)
      : script_(std::move(script)), factories_(std::move(factories)), times_(times) {}

  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* info) override {
    grpc_status_code code = GRPC_STATUS_OK;
    std::string nothing;
    std::vector<Batch> batches(script_.size());
    for (std::size_t i = 0; i < batches.size(); ++i) {
      for (const Hook hook : script_[i]) batches[i].AddInterceptionHookPoint(hook);
      batches[i].SetRecvMessage(info, nullptr);
      batches[i].SetSendStatus(&code, &nothing, &nothing);
    }
    for (int i = 0; i < times_; ++i) {
      for (const auto& factory : factories_) {
        const std::unique_ptr<experimental::Interceptor> interceptor(factory->CreateServerInterceptor(info));
        for (Batch& batch : batches) interceptor->Intercept(&batch);
      }
    }
    return nullptr;
  }

 private:
  const Script script_;
  const detail::InterceptorFactories factories_;
  const int times_;
};

double replayed_cost(int threads, detail::InterceptorFactories factories) {
  Script script;
  calls_cost(1, 1, only<Bystander>(&script));
  const int times = tasks_for(threads) / threads;
  return calls_cost(threads, threads, only<Replayer>(std::move(script), std::move(factories), times)) / times;
}

double whole_call_cost(int threads, detail::InterceptorFactories factories) {
  return calls_cost(2048, threads, std::move(factories));
}

template <auto Cost>
double of_ours(int threads, bool hooked) {
  PoolProbe probe;
  return Cost(threads, hooked ? grpc_interceptors(probe) : detail::InterceptorFactories());
}

template <auto Cost>
double of_an_empty_one(int threads, bool hooked) {
  return Cost(threads, hooked ? only<Bystander>() : detail::InterceptorFactories());
}

}  // namespace
}  // namespace threadvitals::bench

int main() {
  using namespace threadvitals::bench;
  print_heading(
      "Nanoseconds of CPU that hooking adds to a gRPC call (the cost without it), and its ratio to "
      "prometheus-cpp's objects");
  print_row("Our interceptor's own work", of_ours<replayed_cost>);
  print_row("An empty interceptor's own work", of_an_empty_one<replayed_cost>);
  print_row("A whole call with ours, client included", of_ours<whole_call_cost>, Comparison::none);
  print_row("A whole call with an empty one", of_an_empty_one<whole_call_cost>, Comparison::none);
}
