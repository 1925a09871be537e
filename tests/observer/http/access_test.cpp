#include <doctest/doctest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <future>
#include <iostream>
#include <latch>
#include <optional>

#include "raw_client.hpp"
#include "sample_routes.hpp"
#include "support/contains.hpp"
#include "support/forked.hpp"
#include "support/other_users.hpp"
#include "support/sanitized.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

/// Makes `socket(AF_NETLINK, ...)` fail in this thread and those it starts, as RestrictAddressFamilies does.
bool forbid_netlink() {
  std::array<sock_filter, 6> program{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_NETLINK, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{program.size(), program.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

bool can_make_user_namespaces() {
  return available(run({"unshare", "--map-root-user", "true"}).status == 0,
                   "user namespaces are not allowed");
}

/// A server whose /hold keeps the thread that answers it until `release`.
struct HoldingServer {
  explicit HoldingServer(bool slow, http::Route other)
      : server({.listen = any_port}, {{.path = "/hold",
                                       .slow = slow,
                                       .answer =
                                           [this](const http::Request&) {
                                             held.count_down();
                                             release.wait();
                                             return http::Response();
                                           }},
                                      std::move(other)}),
        holder(server.port()) {
    holder.send(last_request("/hold"));
    held.wait();
  }

  std::latch held{1};
  std::latch release{1};
  http::Server server;
  RawClient holder;
};

}  // namespace

TEST_CASE("a local peer is known by its socket's user, over IPv4, IPv6 and v4-mapped addresses") {
  if (!can_switch_users()) return;
  std::vector<std::pair<std::string, std::string>> ways{{"127.0.0.1:0", "127.0.0.1"}, {":0", "127.0.0.1"}};
  if (available(has(whole_file("/proc/net/if_inet6"), " lo"), "this machine has no IPv6 loopback")) {
    ways.insert(ways.end(), {{"[::1]:0", "[::1]"},
                             {":0", "[::1]"},
                             {":0", "[::ffff:127.0.0.1]"},
                             {"127.0.0.1:0", "[::ffff:127.0.0.1]"}});
  }
  for (const auto& way : ways) {
    INFO(way.first, " asked as ", way.second);
    const http::Server server({.listen = way.first, .allowed_users = {alice}}, sample_routes());
    const std::string url = "http://" + way.second + ':' + std::to_string(server.port());
    CHECK(fetch(url + "/secret").body == "stacks\n");
    CHECK(fetch_as(alice, url + "/secret").body == "stacks\n");
    const Reply refused = fetch_as(bob, url + "/secret");
    CHECK(refused.status == 403);
    CHECK_HAS(refused.body, "--web.allow-user 61002");
    CHECK_HAS(refused.body, "THREADVITALS_ALLOWED_USERS=61002");
    CHECK(fetch_as(bob, url + "/metrics").status == 200);
  }
}

TEST_CASE("a proxy that connects from 127.0.0.6 and passes on a local Host counts as its own user") {
  if (!can_switch_users()) return;
  const http::Server server({.listen = any_port, .allowed_users = {alice, nobody}}, sample_routes());
  const std::string url = server.url() + "/secret";
  const std::vector<std::string> as_a_mesh{"--interface", "127.0.0.6", "-H", "Host: localhost"};
  const Reply refused = fetch_as(bob, url, as_a_mesh);
  CHECK(refused.status == 403);
  CHECK(refused.body == fetch_as(bob, url).body);
  CHECK(fetch_as(alice, url, as_a_mesh).status == 200);
  CHECK(fetch_as(alice, url, {"-H", "Host: shop.example"}).status == 403);
  CHECK(fetch(url, {"--interface", "lo"}).status == 200);
  if (has(whole_file("/proc/self/uid_map"), "4294967295")) CHECK(fetch_as(nobody, url).status == 200);

  const http::Server opened({.listen = any_port, .remote_diagnostics = true}, sample_routes());
  CHECK(fetch_as(bob, opened.url() + "/secret").status == 200);
}

TEST_CASE("a peer whose socket has been closed is not taken for root, nor for a listener's user") {
  std::promise<http::Access> seen;
  HoldingServer holding(false, {.path = "/note", .answer = [&](const http::Request& request) {
                                  seen.set_value(request.access);
                                  return http::Response();
                                }});
  std::optional<RawClient> client(holding.server.port());
  client->send(last_request("/note"));
  const base::Descriptor listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  bool identified = false;
  SUBCASE("closed") { client.reset(); }
  SUBCASE("reset, and its port taken by a listener") {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    ::getsockname(client->descriptor(), reinterpret_cast<sockaddr*>(&address), &size);
    const linger at_once{1, 0};
    ::setsockopt(client->descriptor(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    client.reset();
    // Another connection of this machine may share the port, and the case is then that of no socket at all.
    if (::bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size) == 0) ::listen(listener.get(), 1);
  }
  SUBCASE("one that has only finished sending is still known") {
    ::shutdown(client->descriptor(), SHUT_WR);
    identified = true;
  }
  holding.release.count_down();
  std::future<http::Access> result = seen.get_future();
  REQUIRE(result.wait_for(std::chrono::seconds(60)) == std::future_status::ready);
  const http::Access access = result.get();
  CHECK(access.unrestricted == identified);
  CHECK_FALSE(access.user);
}

TEST_CASE("requests that wait together share no answer across users") {
  if (!can_switch_users()) return;
  const auto answer = [](const http::Request& request) {
    return request.access.covers(alice) ? http::plain_response(200, "stacks") : http::forbidden(request);
  };
  HoldingServer holding(
      true, {.path = "/own", .diagnostic = true, .checks_owners = true, .slow = true, .answer = answer});
  const auto ask_as = [&](uid_t user) {
    // A socket belongs to the file system user of the thread that makes it.
    ::setfsuid(user);
    RawClient client(holding.server.port());
    ::setfsuid(0);
    client.send(last_request("/own"));
    // To answer this, the server has gone through its connections.
    round_trip(holding.server.port(), last_request("/nothing"));
    return client;
  };
  const RawClient owner = ask_as(alice);
  const RawClient stranger = ask_as(bob);
  ::prctl(PR_SET_DUMPABLE, 1);
  holding.release.count_down();
  CHECK_HAS(owner.read_all(), "stacks");
  CHECK_HAS(stranger.read_all(), "HTTP/1.1 403");
}

TEST_CASE("the server's user is the one that it has become, not one that it acts as for a while") {
  if (!can_switch_users()) return;
  uid_t saved = 0;
  std::string expected;
  SUBCASE("for good") { saved = alice, expected = "HTTP/1.1 200"; }
  SUBCASE("for a while") { expected = "HTTP/1.1 403"; }
  const Outcome outcome = forked([&] {
    const http::Server server({.listen = any_port}, sample_routes());
    if (::setresuid(saved, alice, saved) != 0) return 1;
    std::cerr << round_trip(server.port(), last_request("/secret"));
    return 0;
  });
  CHECK_HAS(outcome.err, expected);
}

TEST_CASE("a host that is not dumpable is hidden from the user who started it") {
  if (!can_make_user_namespaces()) return;
  const std::vector<std::string> host{"unshare", "--map-user=61001", built("http_host"), any_port,
                                      R"(curl -q --noproxy "*" -s "$URL/secret")"};
  CHECK(run(host).out == "stacks\n");
  CHECK_HAS(run(host, {"NOT_DUMPABLE=1"}).out, "belongs to user 61001");
}

TEST_CASE("a user who is not mapped into the server's namespace is not taken for nobody" *
          doctest::skip(threadvitals::test::sanitized)) {
  if (!can_switch_users() || !can_make_user_namespaces()) return;
  Child host({"unshare", "--map-user=65534", "sh", "-c", R"(ulimit -n 64; exec "$0" 127.0.0.1:0)",
              built("http_host")});
  const Reply reply = fetch_as(bob, host.read_line() + "/secret");
  CHECK(reply.status == 403);
  CHECK_HAS(reply.body, "user namespace");
}

TEST_CASE("a server that may not use netlink refuses everyone, and says how to mend that") {
  const Outcome outcome = forked([] {
    if (!forbid_netlink()) return 1;
    const http::Server server(
        {.listen = any_port, .warn = [](const std::string& what) { std::cerr << what; }}, sample_routes());
    std::cerr << round_trip(server.port(), last_request("/secret"))
              << round_trip(server.port(), last_request("/metrics"));
    return 0;
  });
  CHECK_HAS(outcome.err, "dumps will be refused");
  const auto refusal = outcome.err.find("HTTP/1.1 403");
  REQUIRE(refusal != std::string::npos);
  CHECK_HAS(outcome.err.substr(refusal), "add AF_NETLINK to RestrictAddressFamilies");
  CHECK_HAS(outcome.err, "numbers");
}

}  // namespace threadvitals::test
