// Stands for what protoc makes of this, with raw bytes for messages, so that the example needs no generator:
//
//   service Shop { rpc Price(Bytes) returns (Bytes); rpc CheckOut(Bytes) returns (Bytes); }
#pragma once

#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/method_handler.h>

namespace shop {

using Bytes = grpc::ByteBuffer;

class Service : public grpc::Service {
 public:
  Service() {
    add("/shop.Shop/Price", &Service::Price);
    add("/shop.Shop/CheckOut", &Service::CheckOut);
  }

  /// These answer with the request unless they are overridden.
  virtual grpc::Status Price(grpc::ServerContext* /*context*/, const Bytes* request, Bytes* reply) {
    *reply = *request;
    return grpc::Status::OK;
  }
  virtual grpc::Status CheckOut(grpc::ServerContext* context, const Bytes* request, Bytes* reply) {
    return Service::Price(context, request, reply);
  }

 private:
  void add(const char* name, decltype(&Service::Price) method) {
    AddMethod(new grpc::internal::RpcServiceMethod(
        name, grpc::internal::RpcMethod::NORMAL_RPC,
        new grpc::internal::RpcMethodHandler<Service, Bytes, Bytes>(method, this)));
  }
};

}  // namespace shop
