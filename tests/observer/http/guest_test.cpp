#include <doctest/doctest.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/task.hpp"
#include "raw_client.hpp"
#include "sample_routes.hpp"
#include "support/contains.hpp"
#include "support/eventually.hpp"
#include "support/http_client.hpp"
#include "support/sanitized.hpp"
#include "support/scratch_folder.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

/// Prints the server's one page. The host runs it while it serves.
constexpr const char* fetch_from_host = R"(curl -q --noproxy "*" -s "$URL/metrics")";

}  // namespace

TEST_CASE("the server has one thread at rest, which takes no signals") {
  const auto server_threads = [] {
    std::vector<proc::Status> found;
    const auto threads = base::list_numbers("/proc/self/task");
    for (const int id : *threads) {
      const std::string status = base::read_file(base::path_of(id, "status")).value_or("");
      if (has(status, "tv-http")) found.push_back(proc::parse_status(status).value());
    }
    return found;
  };
  const http::Server server({.listen = any_port}, sample_routes());
  CHECK(fetch(server.url() + "/secret").status == 200);
  REQUIRE(eventually([&] { return server_threads().size() == 1; }));
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE, SIGCHLD, SIGUSR1, SIGALRM, SIGRTMIN}) {
    CHECK(((server_threads().at(0).blocked_signals >> (signal - 1)) & 1) == 1);
  }
}

TEST_CASE("what the host starts inherits no socket, and SIGPIPE as it was") {
  const Outcome outcome = run({"--default-signal=PIPE", built("http_host"), any_port,
                               "ls -l /proc/self/fd/ </dev/null; sh -c 'kill -PIPE $$'; echo $?"});
  CHECK_HAS(outcome.out, "\n141\n");
  CHECK_FALSE(has(outcome.out, "socket:"));
  CHECK_FALSE(has(outcome.out, "eventfd"));
}

TEST_CASE("a forked child does not keep the port, and can drop the server and make another" *
          doctest::skip(threadvitals::test::sanitized)) {
  std::optional<http::Server> server(std::in_place, http::ServerOptions{.listen = any_port}, sample_routes());
  const int port = server->port();
  const pid_t child = ::fork();
  if (child == 0) {
    for (int descriptor = 3; descriptor < 256; ++descriptor) {
      int listening = 0;
      socklen_t size = sizeof listening;
      if (::getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0 && listening != 0)
        ::_exit(1);
    }
    server.emplace(http::ServerOptions{.listen = any_port}, sample_routes());
    ::_exit(has(round_trip(server->port(), last_request("/secret")), "stacks") ? 0 : 2);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK_HAS(round_trip(port, last_request("/metrics")), "numbers");
}

TEST_CASE("a host that has used up its descriptors is still served" *
          doctest::skip(threadvitals::test::sanitized)) {
  Child host({"sh", "-c", R"(ulimit -n 64; exec "$0" 127.0.0.1:0)", built("http_host")});
  const std::string url = host.read_line();
  for (int count = 0; count < 3; ++count) CHECK(fetch(url + "/metrics").body == "numbers\n");
  CHECK(fetch(url + "/secret").body == "stacks\n");
}

TEST_CASE("a host that uses the system's httplib works, even if it exports its symbols") {
  const Outcome outcome = run({built("http_host_same_httplib"), any_port, fetch_from_host});
  CHECK_HAS(outcome.out + outcome.err, "numbers");
}

TEST_CASE("a host with another httplib works, whether it hides it or exports it") {
  for (const char* host : {"http_host_hidden_httplib", "http_host_exported_httplib"}) {
    const Outcome outcome = run({built(host), any_port, fetch_from_host});
    CHECK(outcome.status == 0);
    CHECK_HAS(outcome.out + outcome.err, "numbers");
  }
}

TEST_CASE("a missing module is named") {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder.path() / "bin");
  std::filesystem::copy(built("http_host"), folder.path() / "bin");
  const Outcome outcome = run({folder.path() / "bin/http_host", any_port, "true"});
  CHECK(outcome.status == 1);
  CHECK_HAS(outcome.err, "threadvitals-http-");
}

TEST_CASE("a library that the module lacks is named, and the module is not blamed") {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder.path() / "lib");
  std::filesystem::create_directory(folder.path() / "bin");
  std::filesystem::copy(built("http_host"), folder.path() / "bin");
  const std::filesystem::path module = HTTP_MODULE;
  std::string content = whole_file(module);
  content.replace(content.find("libyaml-cpp.so"), 7, "libgone");
  std::ofstream(folder.path() / "lib" / module.filename()) << content;
  const Outcome outcome = run({folder.path() / "bin/http_host", any_port, "true"});
  CHECK(outcome.status == 1);
  CHECK_HAS(outcome.err, "libgone-cpp.so");
  CHECK_HAS(outcome.err, "Install the libraries");
}

}  // namespace threadvitals::test
