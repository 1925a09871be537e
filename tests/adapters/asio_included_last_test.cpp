// Built where both Asios are installed, of versions that do not compile in one file.
#include <threadvitals/adapters/asio.hpp>

// Only now.
#include <doctest/doctest.h>

#include <asio/io_context.hpp>
#include <asio/post.hpp>

TEST_CASE("the Asio adapter may be included before Asio") {
  threadvitals::PoolProbe probe;
  asio::io_context context;
  asio::post(threadvitals::probed(context.get_executor(), probe), [] {});
  CHECK(probe.stats().queued == 1);
  context.run();
  CHECK(probe.stats().completed == 1);
}
