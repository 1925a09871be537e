#include <doctest/doctest.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <list>
#include <optional>
#include <random>

#include "monitor/targets/footprint.hpp"
#include "observer/base/file.hpp"
#include "raw_client.hpp"
#include "sample_routes.hpp"
#include "support/child.hpp"
#include "support/contains.hpp"
#include "support/eventually.hpp"
#include "support/http_client.hpp"
#include "support/sanitized.hpp"

namespace threadvitals::test {
namespace {

constexpr std::chrono::hours never(1);

std::size_t heap_bytes() {
  const auto heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

bool scrapes(const http::Server& server) {
  return round_trip(server.port(), last_request("/metrics")).ends_with("numbers\n");
}

constexpr std::size_t mib = std::size_t{1} << 20;

std::string mib_of_lines(std::size_t number) {
  std::string lines;
  while (lines.size() < mib) lines += "a line of piece " + std::to_string(number) + '\n';
  return lines.substr(0, mib);
}

std::string mib_of_noise(std::size_t seed) {
  std::vector<std::uint64_t> words(mib / sizeof(std::uint64_t));
  std::ranges::generate(words, std::mt19937_64(seed));
  return {reinterpret_cast<const char*>(words.data()), mib};
}

std::vector<http::Route> with_streamed_routes() {
  auto routes = sample_routes();
  for (const auto& kind : {std::pair("/lines", &mib_of_lines), std::pair("/noise", &mib_of_noise)}) {
    const auto answer = [piece = kind.second](const http::Request& request) {
      const std::size_t count = std::stoul(request.parameters.find("mib")->second);
      return http::Response{.write_body = [=](const auto& sink) {
        for (std::size_t number = 0; number < count; ++number) sink(piece(number));
      }};
    };
    routes.push_back({.path = kind.first, .slow = true, .answer = answer});
  }
  return routes;
}

/// A slow route whose first call waits to be let go.
struct HeldRoute {
  std::vector<http::Route> routes() {
    auto all = sample_routes();
    all.push_back({.path = "/held", .slow = true, .answer = [this](const http::Request&) {
                     const int call = ++calls;
                     if (call == 1) entered.count_down();
                     release.wait();
                     return http::plain_response(200, "call " + std::to_string(call));
                   }});
    return all;
  }

  std::atomic<int> calls = 0;
  std::latch entered{1};
  std::latch release{1};
};

}  // namespace

TEST_CASE("silent and half-spoken connections neither lock out a scrape nor delay shutdown") {
  std::optional<http::Server> server(
      std::in_place, http::ServerOptions{.listen = any_port, .deadline = never}, sample_routes());
  const std::size_t descriptors = base::list_numbers("/proc/self/fd")->size();
  std::vector<RawClient> silent;
  for (int count = 0; count < 300; ++count) {
    silent.emplace_back(server->port());
    if (count % 2 == 0) silent.back().send("GET /metr");
  }
  CHECK(scrapes(*server));
  CHECK(base::list_numbers("/proc/self/fd")->size() <= descriptors + silent.size() + 128);
  CHECK(silent.front().read_all().empty());
  CHECK_FALSE(silent.back().readable());
  server.reset();
  CHECK(silent.back().read_all().empty());
}

TEST_CASE("delayed requests hold up no other, are few, and free their places when their clients go") {
  std::atomic<int> seen = 0;
  auto routes = sample_routes();
  routes.push_back({.path = "/later",
                    .slow = true,
                    .answer = [](const http::Request&) { return http::plain_response(200, "at last"); },
                    .delay = [&](const http::Request& request) -> std::chrono::milliseconds {
                      ++seen;
                      return request.parameters.empty() ? never : std::chrono::milliseconds(5);
                    }});
  std::optional<http::Server> server(std::in_place, http::ServerOptions{.listen = any_port}, routes);
  const auto soon = [&] { return round_trip(server->port(), last_request("/later?soon=1")); };
  CHECK(soon().ends_with("at last\n"));

  std::vector<RawClient> waiting;
  for (int count = 0; count < 16; ++count) waiting.emplace_back(server->port()).send(last_request("/later"));
  REQUIRE(eventually([&] { return seen == 17; }));
  CHECK(soon().starts_with("HTTP/1.1 503"));
  CHECK(scrapes(*server));
  CHECK(round_trip(server->port(), last_request("/secret")).ends_with("stacks\n"));

  waiting.clear();
  CHECK(eventually([&] { return soon().ends_with("at last\n"); }));
  const int seen_before = seen;
  waiting.emplace_back(server->port()).send(last_request("/later"));
  REQUIRE(eventually([&] { return seen > seen_before; }));
  server.reset();
  CHECK(waiting.back().read_all().empty());
}

TEST_CASE("trickling bytes does not extend the deadline") {
  const http::Server server({.listen = any_port, .deadline = std::chrono::milliseconds(200)},
                            sample_routes());
  const RawClient slow(server.port());
  slow.send("GET /metrics HTTP/1.1\r\nX: ");
  CHECK(eventually([&] { return !slow.send("a"); }));
}

TEST_CASE("a 16 MB header is refused without being kept") {
  const http::Server server({.listen = any_port}, sample_routes());
  const std::string piece(std::size_t{1} << 16, 'a');
  const std::size_t before = heap_bytes();
  const RawClient client(server.port());
  client.send("GET /metrics HTTP/1.1\r\nX: ");
  for (int count = 0; count < 256; ++count) client.send(piece);
  CHECK(heap_bytes() < before + (std::size_t{1} << 20));
  CHECK_HAS(client.read_all(), "HTTP/1.1 431");
  CHECK(scrapes(server));
}

TEST_CASE("clients that never read hold a bounded amount of memory") {
  const http::Server server({.listen = any_port, .deadline = never}, with_streamed_routes());
  const std::size_t before = heap_bytes();
  std::vector<RawClient> deaf;
  for (int count = 0; count < 4; ++count) {
    deaf.emplace_back(server.port()).send(last_request("/noise?mib=10"));
    REQUIRE(eventually([&] { return deaf.back().readable(); }));
  }
  CHECK(scrapes(server));
  CHECK(heap_bytes() < before + 17 * mib);
  CHECK(deaf.back().read_all().size() > 10 * mib);
}

TEST_CASE("a large answer is never held whole, and arrives whole") {
  const http::Server server({.listen = any_port, .deadline = never}, with_streamed_routes());
  const std::size_t before = heap_bytes();
  const RawClient client(server.port());
  client.send("GET /lines?mib=20 HTTP/1.1\r\n\r\n" + last_request("/metrics"));
  REQUIRE(eventually([&] { return client.readable(); }));
  CHECK(heap_bytes() < before + 2 * mib);

  std::string lines;
  for (std::size_t piece = 0; piece < 20; ++piece) lines += mib_of_lines(piece);
  const std::string both = client.read_all();
  const std::size_t body = both.find("\r\n\r\n") + 4;
  CHECK_HAS(both.substr(0, body), "Content-Length: " + std::to_string(lines.size()) + "\r\n");
  CHECK(both.compare(body, lines.size() + 12, lines + "HTTP/1.1 200") == 0);
  const std::string url = server.url() + "/lines?mib=20";
  const bool unpacks = run({"curl", "-q", "--noproxy", "*", "-s", "--compressed", url}).out == lines;
  CHECK(unpacks);
  const std::string head = round_trip(server.port(), "HEAD /lines?mib=1 HTTP/1.0\r\n\r\n");
  CHECK_HAS(head, "Content-Length: 1048576\r\n");
  CHECK(head.ends_with("\r\n\r\n"));
}

TEST_CASE("the memory that an answer needed is given back" * doctest::skip(sanitized)) {
  std::list<std::string> kept;
  const auto answer = [&](const http::Request&) {
    const std::list<std::string> needed(32 * mib / 1000, std::string(1000, 'x'));
    // It lies above them in the heap.
    kept.emplace_back(10'000, 'x');
    return http::plain_response(200, std::to_string(resident_data_bytes()));
  };
  const http::Server server({.listen = any_port}, {{.path = "/costly", .slow = true, .answer = answer}});
  for (int count = 0; count < 3; ++count) {
    const long peak = std::stol(fetch(server.url() + "/costly").body);
    CHECK(eventually([&] { return peak - resident_data_bytes() > static_cast<long>(20 * mib); }));
  }
}

TEST_CASE("an answer that is too large even compressed is refused") {
  const http::Server server({.listen = any_port}, with_streamed_routes());
  CHECK_HAS(round_trip(server.port(), last_request("/noise?mib=100000")), "Ask for less");
}

TEST_CASE(
    "during a slow route scrapes are answered, its like requests share one call, and a crowd is refused") {
  HeldRoute held;
  const http::Server server({.listen = any_port}, held.routes());
  const RawClient first(server.port());
  first.send(last_request("/held"));
  held.entered.wait();

  std::vector<RawClient> crowd;
  for (int count = 0; count < 60; ++count) crowd.emplace_back(server.port()).send(last_request("/held"));
  CHECK_HAS(crowd.back().read_all(), "HTTP/1.1 503");
  CHECK(scrapes(server));

  held.release.count_down();
  CHECK_HAS(first.read_all(), "call 1");
  CHECK_HAS(crowd[0].read_all(), "call 2");
  CHECK_HAS(crowd[1].read_all(), "call 2");
}

}  // namespace threadvitals::test
