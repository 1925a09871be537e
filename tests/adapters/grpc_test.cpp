#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/client_unary_call.h>
#include <grpcpp/support/sync_stream.h>

#include <future>
#include <threadvitals/adapters/grpc.hpp>
#include <threadvitals/dump.hpp>

#include "adapters/counts.hpp"
#include "adapters/watched_program.hpp"
#include "shop_service.hpp"
#include "support/gate.hpp"

namespace threadvitals::test {
namespace {

using grpc::internal::RpcMethod;
using shop::Bytes;
using Channel = std::shared_ptr<grpc::Channel>;

Channel channel_to(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel("ipv4:" + address, grpc::InsecureChannelCredentials(), arguments);
}

grpc::Status call(const Channel& channel, const std::string& method) {
  grpc::ClientContext context;
  const grpc::Slice cart("cart");
  Bytes reply;
  const std::string path = "/shop.Shop/" + method;
  return grpc::internal::BlockingUnaryCall(channel.get(), {path.c_str(), RpcMethod::NORMAL_RPC}, &context,
                                           Bytes(&cart, 1), &reply);
}

/// Has a stream, and a CheckOut that does what the test says.
struct TestService : shop::Service {
  TestService() {
    AddMethod(new grpc::internal::RpcServiceMethod(
        "/shop.Shop/Upload", RpcMethod::CLIENT_STREAMING,
        new grpc::internal::ClientStreamingHandler<TestService, Bytes, Bytes>(
            [this](auto* /*service*/, auto* /*context*/, auto* reader, Bytes* reply) {
              reader->Read(reply);
              return behaviour();
            },
            this)));
  }
  grpc::Status CheckOut(grpc::ServerContext* /*context*/, const Bytes* request, Bytes* reply) override {
    *reply = *request;
    return behaviour();
  }

  std::function<grpc::Status()> behaviour;
};

struct CountingFactory : grpc::experimental::ServerInterceptorFactoryInterface {
  explicit CountingFactory(std::atomic<int>& count) : calls(count) {}
  grpc::experimental::Interceptor* CreateServerInterceptor(grpc::experimental::ServerRpcInfo*) override {
    return ++calls, nullptr;
  }
  std::atomic<int>& calls;
};

struct ProbedServer {
  ~ProbedServer() { gate.open(); }

  void start() {
    std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> others;
    others.push_back(std::make_unique<CountingFactory>(seen_by_others));
    builder.experimental().SetInterceptorCreators(grpc_interceptors(probe, std::move(others)));
    int port = 0;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
        .RegisterService(&service);
    server = builder.BuildAndStart();
    channel = channel_to("127.0.0.1:" + std::to_string(port));
  }

  std::future<grpc::Status> hold(const std::string& method) {
    service.behaviour = [this] { return gate.pass(), grpc::Status::OK; };
    auto held = std::async(std::launch::async, call, channel, method);
    gate.await(1);
    return held;
  }

  PoolProbe probe{{.name = "rpc", .stuck_after = std::chrono::nanoseconds(1)}};
  Gate gate;
  std::atomic<int> seen_by_others = 0;
  TestService service;
  grpc::CallbackGenericService callbacks;
  grpc::ServerBuilder builder;
  std::unique_ptr<grpc::Server> server;
  Channel channel;
};

}  // namespace

TEST_CASE("the gRPC example") {
  WatchedProgram example({built("example_grpc")});
  const Channel channel = channel_to(example.process.read_line());
  std::vector<std::future<grpc::Status>> held;
  int blocked = 0;
  while (blocked < 4) {
    held.push_back(std::async(std::launch::async, call, channel, "CheckOut"));
    ++blocked;
    REQUIRE(eventually([&] {
      return static_cast<int>(times_in(example.get("/threaddump?format=json"),
                                       R"("methodName":"reserve_stock)")) == blocked;
    }));
  }
  std::vector<std::future<int>> customers(4);
  for (auto& customer : customers) {
    customer = std::async(std::launch::async, [&] {
      int refused = 0;
      for (int i = 0; i < 100; ++i)
        refused += call(channel, "Price").error_code() == grpc::RESOURCE_EXHAUSTED;
      return refused;
    });
  }
  for (auto& customer : customers) CHECK(customer.get() == 100);
  example.check_comes_to(
      {{"pool_tasks_rejected_total", 400}, {"pool_tasks_submitted_total", 4}, {"pool_active_threads", 4}});
  example.check_incident("exhaustion", 4, "/shop.Shop/CheckOut");
  CHECK(example.finish() == "4 tasks\n");
  for (auto& one : held) CHECK(one.get().ok());
}

TEST_CASE_FIXTURE(ProbedServer, "concurrent calls are counted exactly, and other interceptors are kept") {
  start();
  std::vector<std::jthread> customers(8);
  for (auto& customer : customers) {
    customer = std::jthread([&] {
      for (int i = 0; i < 250; ++i) CHECK(call(channel, "Price").ok());
    });
  }
  customers.clear();
  const PoolStats stats = at_rest(probe);
  CHECK(stats.completed == 2'000);
  CHECK(stats.failed + stats.rejected + stats.worker_deaths == 0);
  CHECK(seen_by_others == 2'000);
}

TEST_CASE_FIXTURE(ProbedServer,
                  "only a handler that throws has failed, and no handler's status is a rejection") {
  start();
  service.behaviour = [] { return grpc::Status(grpc::RESOURCE_EXHAUSTED, "Server Threadpool Exhausted"); };
  CHECK(call(channel, "CheckOut").error_code() == grpc::RESOURCE_EXHAUSTED);
  CHECK(at_rest(probe).failed == 0);
  service.behaviour = []() -> grpc::Status { throw std::runtime_error("no stock"); };
  CHECK(call(channel, "CheckOut").error_code() == grpc::UNKNOWN);
  CHECK(call(channel, "Upload").error_code() == grpc::UNKNOWN);
  const PoolStats stats = at_rest(probe);
  CHECK(stats.completed == 3);
  CHECK(stats.failed == 2);
  CHECK(stats.rejected == 0);
}

TEST_CASE_FIXTURE(ProbedServer, "a unary call can be stuck, and a stream cannot") {
  start();
  std::string method;
  SUBCASE("unary") { method = "CheckOut"; }
  SUBCASE("stream") { method = "Upload"; }
  auto held = hold(method);
  const std::string dump = dump_threads().to_string(DumpFormat::json);
  CHECK_HAS(dump, "/shop.Shop/" + method);
  CHECK(has(dump, "stuck_task") == (method == "CheckOut"));
  gate.open();
  CHECK(held.get().ok());
}

TEST_CASE_FIXTURE(ProbedServer, "a stream that finds no thread is a rejection too") {
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(2));
  start();
  auto held = hold("CheckOut");
  CHECK(call(channel, "Upload").error_message() == "Server Threadpool Exhausted");
  CHECK(probe.stats().rejected == 1);
  gate.open();
}

TEST_CASE_FIXTURE(ProbedServer, "calls of a callback service are passed over") {
  builder.RegisterCallbackGenericService(&callbacks);
  start();
  CHECK(call(channel, "Other").error_code() == grpc::UNIMPLEMENTED);
  CHECK(seen_by_others == 1);
  CHECK(probe.stats().submitted == 0);
}

}  // namespace threadvitals::test
