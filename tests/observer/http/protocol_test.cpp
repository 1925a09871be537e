#include <doctest/doctest.h>

#include <random>

#include "raw_client.hpp"
#include "sample_routes.hpp"
#include "support/contains.hpp"
#include "support/http_client.hpp"

namespace threadvitals::test {

TEST_CASE("GET and HEAD are served, with decoded paths and parameters") {
  const http::Server server({.listen = any_port}, sample_routes());
  CHECK(fetch(server.url() + "/metrics").body == "numbers\n");
  CHECK(fetch(server.url() + "/metrics/").body == "numbers\n");
  CHECK(fetch(server.url() + "/echo/a%20b?pool=%E8%AE%A2+x%26y").body == "/echo/a b pool=订 x&y\n");

  const std::string head = round_trip(server.port(), "HEAD /metrics HTTP/1.0\r\n\r\n");
  CHECK_HAS(head, "Content-Length: 8\r\n");
  CHECK(head.ends_with("\r\n\r\n"));
  CHECK_HAS(round_trip(server.port(), "\nGET /metrics HTTP/1.1\nconnection: Close\n\n"), "numbers");
}

TEST_CASE("each refusal says why") {
  const http::Server server({.listen = any_port}, sample_routes());
  const auto refused = [&](const std::string& request, const std::string& status, const std::string& reason) {
    const std::string response = round_trip(server.port(), request);
    CHECK_HAS(response, "HTTP/1.1 " + status);
    CHECK_HAS(response, reason);
  };
  refused(last_request("/nothing"), "404", "/metrics");
  refused(last_request("/broken"), "500", "it broke");
  refused("POST /metrics HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc", "405", "Allow: GET, HEAD");
  refused("PROPFIND /metrics HTTP/1.1\r\n\r\n", "405", "Only GET and HEAD");
  refused("GET /metrics\r\n\r\n", "400", "malformed");
  refused("hello", "400", "not an HTTP request");
  refused("\x16\x03\x01", "400", "not HTTPS");
  refused(last_request('/' + std::string(9000, 'a')), "414", "8 KiB");
  refused(last_request("/metrics", "Cookie: " + std::string(40'000, 'a') + "\r\n"), "431", "32 KiB");
}

TEST_CASE("input that overflows httplib's regular expressions is harmless") {
  const http::Server server({.listen = any_port}, sample_routes());
  std::string ranges = "Range: bytes=0-1";
  while (ranges.size() < 8000) ranges += ",0-1";
  CHECK(round_trip(server.port(), last_request("/metrics", ranges + "\r\n")).ends_with("\r\n\r\nnumbers\n"));
  CHECK_HAS(round_trip(server.port(), last_request("/echo/" + std::string(8000, 'a'))), "200 OK");
  CHECK_HAS(
      round_trip(server.port(), last_request("/metrics", "Cookie: " + std::string(20'000, 'a') + "\r\n")),
      "200 OK");
}

TEST_CASE("damaged requests get an answer, and the server lives") {
  const http::Server server({.listen = any_port}, sample_routes());
  const std::string whole =
      "GET /echo/%41?a=%u0041&b HTTP/1.0\r\nHost: [::1]:80\r\nAccept-Encoding: gzip;q=1\r\nContent-Length: 0";
  std::mt19937 random(7);
  for (int round = 0; round < 500; ++round) {
    std::string request = whole;
    for (int edit = 0; edit < 3; ++edit) request[random() % request.size()] = static_cast<char>(random());
    if (has(request, "HTTP/1.1")) continue;  // It would be kept alive.
    REQUIRE(round_trip(server.port(), request + "\r\n\r\n").starts_with("HTTP/1.1 "));
  }
}

TEST_CASE("a browser gets gzip, never brotli") {
  const http::Server server({.listen = any_port}, sample_routes());
  const std::string url = server.url() + "/metrics";
  const Reply browser = fetch(url, {"--compressed", "-H", "Accept-Encoding: gzip, deflate, br"});
  CHECK_HAS(browser.headers, "Content-Encoding: gzip");
  CHECK(browser.body == "numbers\n");
  CHECK(fetch(url, {"-H", "Accept-Encoding: br"}).body == "numbers\n");
  CHECK(fetch(url, {"-H", "Accept-Encoding: gzip;q=0"}).body == "numbers\n");
}

TEST_CASE("a connection carries several requests in order, but none out of a body") {
  const http::Server server({.listen = any_port}, sample_routes());
  const std::string answers = round_trip(
      server.port(), "GET /secret HTTP/1.1\r\n\r\nGET /echo/2 HTTP/1.1\r\n\r\n" + last_request("/echo/3"));
  CHECK_HAS(answers, "/echo/3");
  CHECK(answers.find("stacks") < answers.find("/echo/2"));
  CHECK(answers.find("/echo/2") < answers.find("/echo/3"));

  const std::string inner = last_request("/echo/inner");
  CHECK(round_trip(server.port(), "GET /metrics HTTP/1.1\r\nContent-Length: " + std::to_string(inner.size()) +
                                      "\r\n\r\n" + inner)
            .ends_with("numbers\n"));
}

TEST_CASE("diagnostics need a local Host unless they are opened") {
  const http::Server server({.listen = any_port}, sample_routes());
  const auto status = [](const http::Server& asked, const std::string& path, const std::string& host) {
    return fetch(asked.url() + path, {"-H", "Host: " + host}).status;
  };
  for (const char* host :
       {"localhost", "LOCALHOST:8080", "127.0.0.1:1", "127.1.2.3", "[::1]:10074", "0.0.0.0:1"}) {
    CHECK_MESSAGE(status(server, "/secret", host) == 200, std::string(host));
  }
  for (const char* host :
       {"shop.example", "localhost.example", "127.0.0.1.example:80", "192.0.2.1", "[2001:db8::1]"}) {
    CHECK_MESSAGE(status(server, "/secret", host) == 403, std::string(host));
  }
  CHECK(status(server, "/metrics", "shop.example") == 200);
  const http::Server opened({.listen = any_port, .remote_diagnostics = true}, sample_routes());
  CHECK(status(opened, "/secret", "shop.example") == 200);
}

}  // namespace threadvitals::test
