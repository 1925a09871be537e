// The adapters that are dear to compile. That this compiles and links is the test.
#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <threadvitals/adapters/asio.hpp>
#include <threadvitals/adapters/grpc.hpp>

static_assert(__cplusplus == 201703L, "a target has raised the standard");

std::size_t use_boost_and_grpc(boost::asio::io_context& context, threadvitals::PoolProbe& probe) {
  const auto executor = threadvitals::probed(context, probe);
  boost::asio::post(boost::asio::any_io_executor(boost::asio::make_strand(executor)), [] {});
  return threadvitals::grpc_interceptors(probe).size();
}
