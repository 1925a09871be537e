// Holds for a cpp-httplib of either kind: one whose queue can refuse a connection, and one whose queue
// cannot.
#include <threadvitals/adapters/httplib.hpp>

#include <filesystem>

#include "adapters/counts.hpp"
#include "support/contains.hpp"
#include "support/forked.hpp"
#include "support/gate.hpp"

namespace threadvitals::test {
namespace {

constexpr bool sheds_with_503 = std::is_void_v<detail::EnqueueResult>;

/// Sends a request, and keeps its connection open.
class Customer {
 public:
  Customer(int port, const std::string& request) {
    const sockaddr_in address{AF_INET, htons(static_cast<in_port_t>(port)), {htonl(INADDR_LOOPBACK)}};
    REQUIRE(::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    ::send(socket_, request.data(), request.size(), MSG_NOSIGNAL);
  }
  Customer(const Customer&) = delete;
  ~Customer() { ::close(socket_); }

  /// All that comes until the server hangs up.
  std::string answer() const {
    std::string text;
    std::array<char, 512> bytes{};
    for (ssize_t size = 0; (size = ::recv(socket_, bytes.data(), bytes.size(), 0)) > 0;) {
      text.append(bytes.data(), size);
    }
    return text;
  }

 private:
  const int socket_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

std::string request_for(const std::string& path, const std::string& more = "Connection: close\r\n") {
  return "GET " + path + " HTTP/1.1\r\nHost: shop\r\n" + more + "\r\n";
}

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

/// One thread and no queue, so that a request for /hold fills it.
struct TinyServer {
  TinyServer() {
    // Longer than any test may take, so that only hanging up on purpose ends a connection.
    server.set_keep_alive_timeout(3600);
    server.Get("/hold", [this](const auto&, auto&) { gate.pass(); });
    server.Get("/price", [this](const auto&, auto&) { ++priced; });
  }
  ~TinyServer() {
    gate.open();
    stop();
  }

  void hook(Rejection rejection) {
    PoolOptions options = PoolOptions::fixed("http", 1, 0);
    options.rejection = rejection;
    pool = use_thread_pool(server, options);
  }
  void start() {
    port = server.bind_to_any_port("127.0.0.1");
    listener = std::thread([this] { server.listen_after_bind(); });
    REQUIRE(eventually([this] { return server.is_running(); }));
  }
  void stop() {
    server.stop();
    if (listener.joinable()) listener.join();
  }
  void fill() {
    holder.emplace(port, request_for("/hold"));
    gate.await(1);
  }
  std::string ask(const std::string& request) const { return Customer(port, request).answer(); }

  Gate gate;
  std::atomic<int> priced = 0;
  httplib::Server server;
  std::shared_ptr<const ThreadPool> pool;
  int port = 0;
  std::thread listener;
  std::optional<Customer> holder;
};

}  // namespace

TEST_CASE_FIXTURE(TinyServer, "a server that is full serves again once its pool is reconfigured") {
  hook(Rejection::abort);
  start();
  fill();
  CHECK_FALSE(has(ask(request_for("/price")), "200 OK"));
  reconfigure("threadname=http&corethreads=2&threads=2");
  CHECK_HAS(ask(request_for("/price")), "200 OK");
}

TEST_CASE_FIXTURE(TinyServer, "every rejected connection is closed, counted, and kept from the handlers") {
  SUBCASE("abort") { hook(Rejection::abort); }
  SUBCASE("discard") { hook(Rejection::discard); }
  start();
  fill();
  const auto descriptors = open_descriptors();
  std::atomic<int> as_expected = 0;
  std::vector<std::jthread> customers(4);
  for (auto& customer : customers) {
    customer = std::jthread([&] {
      for (int i = 0; i < 50; ++i) {
        const std::string answer = ask(request_for("/price", "Connection: keep-alive\r\n"));
        as_expected += sheds_with_503 ? answer.starts_with("HTTP/1.1 503") && answer.ends_with("is busy.\n")
                                      : answer.empty();
      }
    });
  }
  customers.clear();
  CHECK(as_expected == 200);
  CHECK(priced == 0);
  CHECK(pool->stats().rejected == 200);
  CHECK(pool->stats().submitted == 1);
  CHECK(eventually([&] { return open_descriptors() <= descriptors; }));

  gate.open();
  at_rest(*pool);
  CHECK_HAS(ask(request_for("/price")), "200 OK");
}

TEST_CASE_FIXTURE(TinyServer, "a rejected client that says nothing does not hold up the next") {
  hook(Rejection::abort);
  start();
  fill();
  const Customer silent(port, "");
  CHECK(has(ask(request_for("/price")), "503") == sheds_with_503);
  CHECK(has(ask("POST /price HTTP/1.1\r\nContent-Length: 4\r\n\r\ncart"), "503") == sheds_with_503);
  CHECK(has(ask(request_for("/price", "Range: bytes=900-999\r\n")), "HTTP/1.1") == sheds_with_503);
}

TEST_CASE_FIXTURE(TinyServer, "under block a connection waits for room") {
  hook(Rejection::block);
  start();
  fill();
  const Customer waiting(port, request_for("/price"));
  gate.open();
  CHECK_HAS(waiting.answer(), "200 OK");
  CHECK(at_rest(*pool).completed == 2);
  CHECK(pool->stats().rejected == 0);
}

TEST_CASE_FIXTURE(TinyServer, "under caller_runs the listening thread serves it") {
  hook(Rejection::caller_runs);
  start();
  fill();
  CHECK_HAS(ask(request_for("/price")), "200 OK");
  CHECK(pool->stats().rejected == 1);
}

TEST_CASE_FIXTURE(TinyServer, "the host's pre-routing handler stays in force, through a restart too") {
  const auto refuse = [](const httplib::Request& /*request*/, httplib::Response& response) {
    response.status = 401;
    return httplib::Server::HandlerResponse::Handled;
  };
  SUBCASE("set before") { server.set_pre_routing_handler(refuse), hook(Rejection::block); }
  SUBCASE("set after") { hook(Rejection::block), server.set_pre_routing_handler(refuse); }
  for (int round = 0; round < 2; ++round) {
    start();
    CHECK_HAS(ask(request_for("/price")), "401");
    stop();
  }
  CHECK(at_rest(*pool).completed == 2);
}

TEST_CASE_FIXTURE(TinyServer, "listen returns only when its connections have ended") {
  hook(Rejection::abort);
  std::atomic<bool> returned = false;
  server.Get("/stop", [&](const auto&, auto&) {
    server.stop();
    for (int turn = 0; turn < 1'000; ++turn) std::this_thread::yield();
    CHECK_FALSE(returned);
    ++priced;
  });
  const Customer customer(server.bind_to_any_port("127.0.0.1"), request_for("/stop"));
  server.listen_after_bind();
  returned = true;
  CHECK(priced == 1);
}

TEST_CASE("options that would leak a socket are refused") {
  httplib::Server server;
  CHECK_THROWS_WITH_AS(use_thread_pool(server, {.rejection = Rejection::discard_oldest}),
                       doctest::Contains("discard_oldest"), std::invalid_argument);
  CHECK_THROWS_WITH_AS(use_thread_pool(server, {.on_rejected = [](Task, const PoolStats&) {}}),
                       doctest::Contains("on_rejected"), std::invalid_argument);
}

TEST_CASE_FIXTURE(TinyServer, "a daemon may fork between hooking the server and listening") {
  hook(Rejection::abort);
  const Outcome child = forked([this] {
    start();
    Customer(port, request_for("/price")).answer();
    return priced == 1 ? 0 : 1;
  });
  CHECK(child.status == 0);
}

}  // namespace threadvitals::test
