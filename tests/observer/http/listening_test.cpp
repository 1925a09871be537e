#include <doctest/doctest.h>

#include <filesystem>
#include <optional>

#include "raw_client.hpp"
#include "sample_routes.hpp"
#include "support/contains.hpp"
#include "support/http_client.hpp"
#include "support/requirement.hpp"

namespace threadvitals::test {
namespace {

std::string listen_error(const std::string& address) {
  try {
    const http::Server server({.listen = address}, {});
  } catch (const std::exception& error) {
    return error.what();
  }
  return "it listens";
}

}  // namespace

TEST_CASE("an address may be typed in any usual way") {
  for (const char* address : {"localhost:0", "LocalHost:0", "0", " 127.0.0.1:0\r\n", "http://127.0.0.1:0/",
                              ":0", "0.0.0.0:0", "*:0"}) {
    const http::Server server({.listen = address}, sample_routes());
    CHECK(server.url() == "http://127.0.0.1:" + std::to_string(server.port()));
    CHECK_MESSAGE(fetch(server.url() + "/secret").status == 200, std::string(address));
  }
}

TEST_CASE("IPv6 is served alone, or along with IPv4") {
  if (!available(has(run({"cat", "/proc/net/if_inet6"}).out, " lo"), "this machine has no IPv6 loopback"))
    return;
  const http::Server alone({.listen = "[::1]:0"}, sample_routes());
  CHECK(alone.url().starts_with("http://[::1]:"));
  CHECK(fetch(alone.url() + "/secret").status == 200);
  const http::Server both({.listen = ":0"}, sample_routes());
  CHECK(fetch("http://[::1]:" + std::to_string(both.port()) + "/secret").status == 200);
}

TEST_CASE("a malformed address is quoted") {
  for (const char* address :
       {"", "localhost", "127.0.0.1:", "127.0.0.1:65536", ":-1", "::1:80", "[::1]", "https://a:1"}) {
    CHECK_THROWS_AS(http::Server({.listen = address}, {}), std::invalid_argument);
    CHECK_HAS(listen_error(address), '"' + std::string(address) + '"');
  }
}

TEST_CASE("a port is ours alone, and can be had again at once") {
  std::optional<http::Server> first(std::in_place, http::ServerOptions{.listen = any_port}, sample_routes());
  const std::string port = std::to_string(first->port());
  CHECK_HAS(round_trip(first->port(), last_request("/metrics")), "numbers");
  CHECK_HAS(listen_error("127.0.0.1:" + port), "127.0.0.1:" + port + ": address already in use");
  CHECK_HAS(listen_error(':' + port), "already in use");
  first.reset();
  CHECK(listen_error("127.0.0.1:" + port) == "it listens");
}

TEST_CASE("a peer on another address gets metrics but no diagnostics, whatever Host it sends") {
  if (!available(run({"unshare", "--map-root-user", "--net", "true"}).status == 0,
                 "network namespaces are not allowed"))
    return;
  // In a network of its own, with one more address on its loopback device.
  const std::string script = R"(
    ip link set lo up && ip address add 192.0.2.1/32 dev lo || exit
    "$0" 192.0.2.1:8000 'for page in metrics secret; do
      curl -q --noproxy "*" -s -o /dev/null -w "%{http_code} " -H "Host: localhost" 192.0.2.1:8000/$page
    done')";
  const Outcome outcome = run({"unshare", "--map-root-user", "--net", "sh", "-c",
                               "PATH=$PATH:/usr/sbin" + script, built("http_host")});
  CHECK_HAS(outcome.out + outcome.err, "200 403 ");
}

}  // namespace threadvitals::test
