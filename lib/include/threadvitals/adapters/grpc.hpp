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

#include <memory>
#include <optional>
#include <typeinfo>
#include <utility>
#include <vector>

#include <threadvitals/pool_probe.hpp>

namespace threadvitals {
namespace detail {

/// One call. gRPC destroys it on the handler's thread, once the answer has been sent.
class CallInterceptor final : public grpc::experimental::Interceptor {
  using Hook = grpc::experimental::InterceptionHookPoints;
  using Info = grpc::experimental::ServerRpcInfo;

 public:
  CallInterceptor(PoolProbe& probe, const Info& info) : probe_(probe), info_(info) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(Hook::POST_RECV_INITIAL_METADATA)) {
      // A call whose request gRPC has thrown away will reach no handler. One that streams its requests gives
      // no such sign, so if it is rejected it has also been a task.
      const bool refused =
          batch->QueryInterceptionHookPoint(Hook::POST_RECV_MESSAGE) && batch->GetRecvMessage() == nullptr;
      if (!refused) begin();
    } else if (batch->QueryInterceptionHookPoint(Hook::PRE_SEND_STATUS)) {
      note(batch->GetSendStatus());
    }
    batch->Proceed();
  }

 private:
  /// Lets the guard be made in place: moving one in costs a tenth of the interceptor's time.
  struct Running {
    Running(PoolProbe& probe, const char* method) : guard(probe.task(method != nullptr ? method : "")) {}
    PoolProbe::TaskGuard guard;
  };

  void begin() noexcept {
    Running& task = task_.emplace(probe_, info_.method());
    if (info_.type() != Info::Type::UNARY) task.guard.long_lived();
  }

  /// gRPC tells of these two events only by the status that it makes up for them.
  void note(const grpc::Status& status) {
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
