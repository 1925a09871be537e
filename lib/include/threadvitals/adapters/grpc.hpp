// Counts the calls of gRPC's synchronous server, each as a task labelled with its method.
//
//   tv::PoolProbe probe({.name = "rpc"});
//   builder.experimental().SetInterceptorCreators(tv::grpc_interceptors(probe));
//
// "Server Threadpool Exhausted" is a rejection. Calls of callback services hold no thread, and are passed
// over. Those of completion-queue services hold none either, but look like synchronous ones: on a server that
// has them, use `probe.task` in the synchronous handlers instead.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>
#include <grpcpp/support/status.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <typeinfo>
#include <utility>
#include <vector>

#include <threadvitals/detail/spare_block.hpp>
#include <threadvitals/pool_probe.hpp>

namespace threadvitals {
namespace detail {

/// One call. gRPC destroys it on the handler's thread, once the answer has been sent.
class CallInterceptor final : public grpc::experimental::Interceptor {
  using Batch = grpc::experimental::InterceptorBatchMethods;
  using Hook = grpc::experimental::InterceptionHookPoints;
  using Info = grpc::experimental::ServerRpcInfo;

 public:
  CallInterceptor(PoolProbe& probe, const Info& info) : probe_(probe), info_(info) {}

  static void* operator new(std::size_t /*size*/) { return SpareBlock<CallInterceptor>::take(); }
  static void operator delete(void* block) noexcept { SpareBlock<CallInterceptor>::give_back(block); }

  /// Each question to a batch is a virtual call, so it asks only for what can come next.
  void Intercept(Batch* batch) override {
    const Stage stage = stage_.load(std::memory_order_relaxed);
    if (stage == Stage::awaiting_request) {
      if (batch->QueryInterceptionHookPoint(Hook::POST_RECV_INITIAL_METADATA)) begin(*batch);
    } else if (stage == Stage::awaiting_status && batch->QueryInterceptionHookPoint(Hook::PRE_SEND_STATUS)) {
      stage_.store(Stage::answered, std::memory_order_relaxed);
      // No message goes with a status that gRPC has made up.
      if (!batch->QueryInterceptionHookPoint(Hook::PRE_SEND_MESSAGE)) note(*batch);
    }
    batch->Proceed();
  }

 private:
  /// Lets the guard be made in place: moving one in costs a tenth of the interceptor's time.
  struct Running {
    Running(PoolProbe& probe, const char* method) : guard(probe.task(method != nullptr ? method : "")) {}
    PoolProbe::TaskGuard guard;
  };

  enum class Stage : char { awaiting_request, awaiting_status, answered };

  void begin(Batch& batch) noexcept {
    stage_.store(Stage::awaiting_status, std::memory_order_relaxed);
    // A call whose request gRPC has thrown away will reach no handler. One that streams its requests gives
    // no such sign, so if it is rejected it has also been a task.
    if (takes_one_request() && batch.GetRecvMessage() == nullptr &&
        batch.QueryInterceptionHookPoint(Hook::POST_RECV_MESSAGE)) {
      return;
    }
    Running& task = task_.emplace(probe_, info_.method());
    if (info_.type() != Info::Type::UNARY) task.guard.long_lived();
  }

  /// gRPC tells of these two events only by the status that it makes up for them.
  [[gnu::noinline]] void note(Batch& batch) {
    const grpc::Status status = batch.GetSendStatus();
    if (status.error_code() == grpc::RESOURCE_EXHAUSTED &&
        status.error_message() == "Server Threadpool Exhausted" && !(task_ && takes_one_request())) {
      task_.reset();
      probe_.rejected();
    } else if (task_ && status.error_code() == grpc::UNKNOWN &&
               status.error_message() == "Unexpected error in RPC handling") {
      task_->guard.fail();
    }
  }

  /// If such a call reached its handler, the status is one that the handler passed on from another server.
  bool takes_one_request() const noexcept {
    return info_.type() == Info::Type::UNARY || info_.type() == Info::Type::SERVER_STREAMING;
  }

  PoolProbe& probe_;
  const Info& info_;
  /// A stream may be read on one thread while another finishes it.
  std::atomic<Stage> stage_ = Stage::awaiting_request;
  std::optional<Running> task_;
};

class CallInterceptorFactory final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit CallInterceptorFactory(PoolProbe& probe) : probe_(probe) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(grpc::experimental::ServerRpcInfo* info) override {
    const grpc::ServerContextBase& context = *info->server_context();
    const bool holds_a_thread = typeid(context) == typeid(grpc::ServerContext);
    return holds_a_thread ? new CallInterceptor(probe_, *info) : nullptr;
  }

 private:
  PoolProbe& probe_;
};

using InterceptorFactories =
    std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>>;

}  // namespace detail

/// The probe's interceptor, followed by `others`: a builder takes one list, and forgets any earlier one.
/// The probe must outlive the server. Streaming calls are exempt from `stuck_after`.
[[nodiscard]] inline detail::InterceptorFactories grpc_interceptors(
    PoolProbe& probe, detail::InterceptorFactories others = {}) {
  // The first in the list is the last to see a request, and so is sure to be on the handler's thread.
  others.insert(others.begin(), std::make_unique<detail::CallInterceptorFactory>(probe));
  return others;
}

}  // namespace threadvitals
