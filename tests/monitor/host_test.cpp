// What a host does to its whole process, and so needs a process of its own: targets/host.cpp.
#include <unistd.h>

#include <csignal>

#include "monitor/host.hpp"
#include "observer/base/descriptor.hpp"
#include "support/requirement.hpp"
#include "support/sanitized.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

/// Takes posts as Alertmanager does, on the caller's thread.
class AlertReceiver {
 public:
  AlertReceiver() {
    socklen_t size = sizeof address_;
    const timeval patience{.tv_sec = 60};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    REQUIRE(::bind(socket_.get(), reinterpret_cast<sockaddr*>(&address_), size) == 0);
    ::listen(socket_.get(), 8);
    ::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address_), &size);
  }

  std::string url() const { return "http://127.0.0.1:" + std::to_string(ntohs(address_.sin_port)); }

  std::string next_post() const {
    const base::Descriptor client(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    REQUIRE(client);
    std::string post;
    for (char byte = 0; !has(post, "}]") && ::read(client.get(), &byte, 1) == 1;) post += byte;
    const std::string_view answer = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
    ::send(client.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
    return post;
  }

 private:
  base::Descriptor socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

constexpr std::array busy_paths{"/metrics", "/threaddump?format=json", "/pools", "/incidents", "/health"};

}  // namespace

TEST_CASE_FIXTURE(Host,
                  "an idle Monitor adds four threads and under 3 MB of data" * doctest::skip(sanitized)) {
  const long before = std::stol(ask("resident"));
  start();
  CHECK_HAS(get("/metrics"), "threadvitals_up");
  CHECK(eventually([&] { return ask("threads") == "5"; }));
  CHECK(std::stol(ask("resident")) - before < 3 << 20);
}

TEST_CASE_FIXTURE(Host, "the host's signals, locale and streams stay as they were, and do not change ours") {
  ask("locale");
  const std::string before = ask("settings");
  start();
  ask("reject");
  REQUIRE(logs("Incident in monitor_host"));
  const std::string pid = std::to_string(child.pid());
  CHECK_HAS(child.errors(), "(pid " + pid + ')');
  CHECK_HAS(get("/threaddump?format=json"), "\"pid\":" + pid + ',');
  CHECK(promtool_complaints("http://127.0.0.1:" + std::to_string(port)) == "");
  // The dump signal gets its handler only if a dump meets a running thread.
  std::string after = ask("settings");
  const std::string ours = " handles:" + std::to_string(SIGRTMAX - 3);
  if (has(after, ours)) after.erase(after.find(ours), ours.size());
  CHECK(after == before);
}

TEST_CASE_FIXTURE(ConfinedHost, "a host that closes our descriptors keeps the files that get their numbers" *
                                    doctest::skip(sanitized)) {
  start();
  const RawClient waiting(port);
  waiting.send("GET /-/healthy HTTP/1.1\r\n\r\n");
  REQUIRE(eventually([&] { return waiting.readable(); }));
  const std::filesystem::path file = folder.path() / "the host's";
  // Its own, and those of the listener, the connection, the netlink socket and two events.
  REQUIRE(ask("reuse_descriptors " + file.string()) == "6");
  SUBCASE("the Monitor goes at once") {}
  SUBCASE("the Monitor stays") {
    CHECK(logs("the program has closed the server's descriptors"));
    ask("reject");
    CHECK(logs("-exhaustion.txt\n"));
  }
  ask("stop");
  CHECK(ask("descriptors_of " + file.string()) == "6");
  CHECK(whole_file(file) == "");
  check_clean_end();
}

TEST_CASE_FIXTURE(ConfinedHost,
                  "a connection that fails because the host took its number leaves that number alone" *
                      doctest::skip(sanitized)) {
  start();
  const RawClient waiting(port);
  waiting.send("GET /-/healthy HTTP/1.1\r\n\r\n");
  REQUIRE(eventually([&] { return waiting.readable(); }));
  const std::filesystem::path file = folder.path() / "the host's";
  // Its own, and those of the connection and the netlink socket.
  REQUIRE(ask("reuse_connections " + file.string()) == "3");
  // To answer this, the server has gone through its connections.
  CHECK_HAS(get("/metrics"), "threadvitals_build_info");
  CHECK_HAS(get("/pools"), R"("pools":)");
  CHECK(ask("descriptors_of " + file.string()) == "3");
  check_clean_end();
}

TEST_CASE_FIXTURE(Host, "a host that has become a daemon makes a new Monitor" * doctest::skip(sanitized)) {
  start();
  REQUIRE(ask("daemon") == "0");
  start();
  ask("reject");
  CHECK(lists_incident_of("pool1"));
  // It is no longer our child, and ends with its input.
  check_clean_end();
}

TEST_CASE_FIXTURE(Host, "after setuid it serves on, and says how to get stacks and files back") {
  if (!available(::geteuid() == 0, "only root can change its user")) return;
  start();
  REQUIRE(ask("setuid") == "0");
  CHECK(logs("Call prctl(PR_SET_DUMPABLE, 1)"));
  CHECK(value_in(get("/metrics"), "stacks_readable") == 0);
  ask("reject");
  CHECK(lists_incident_of("pool1"));
  CHECK(logs("Permission denied; choose another dump directory"));
  REQUIRE(ask("dumpable") == "0");
  CHECK(eventually([&] { return has(get("/threaddump?all=true"), "  main  (monitor_host+"); }));
}

TEST_CASE_FIXTURE(Host, "a host whose main calls pthread_exit ends with its last thread" *
                            doctest::skip(sanitized)) {
  port = std::stoi(ask("pthread_exit"));
  // Only the watch loop measures saturation, so it has had rounds since `main` ended.
  REQUIRE(eventually([&] { return value_in(get("/metrics"), "pool_saturated_seconds_total") > 0; }));
  CHECK(ask("still here") == "still here");
  const Outcome outcome = child.finish();
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "exit handlers have run\n");
}

TEST_CASE("exit just after a rejection stores the incident, and posts its alert") {
  const AlertReceiver receiver;
  Host host({}, {"THREADVITALS_ALERTMANAGER_URL=" + receiver.url()});
  host.start();
  std::string pool = "pool1";
  SUBCASE("as the first alert") {}
  SUBCASE("after an earlier alert") {
    host.ask("reject");
    CHECK_HAS(receiver.next_post(), pool);
    pool = "pool2";
  }
  host.child.write_line("reject_and_exit");
  while (!has(receiver.next_post(), '"' + pool + '"')) {
  }
  const Outcome outcome = host.child.finish();
  CHECK(outcome.status == 0);
  std::string stored;
  for (const auto& file : std::filesystem::recursive_directory_iterator(host.folder.path())) {
    if (file.path().extension() == ".json") stored += whole_file(file.path());
  }
  CHECK_HAS(stored, R"("pool":")" + pool + '"');
  CHECK_HAS(outcome.err, "-exhaustion.txt\n");
}

TEST_CASE("exit breaks off a post that gets no answer, and no socket of the host's") {
  const AlertReceiver silent;
  Host host({}, {"THREADVITALS_ALERTMANAGER_URL=" + silent.url()});
  host.ask("hold_sockets");
  host.start();
  host.child.write_line("reject_and_exit");
  const Outcome outcome = host.child.finish();
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.err, "Alertmanager has not taken the last alerts");
  CHECK(outcome.out == "0 broken\n");
}

TEST_CASE("a host may call exit in the middle of scrapes, dumps and incidents") {
  for (int requests = 0; requests < 10; ++requests) {
    Host host;
    host.start();
    host.ask("reject");
    std::vector<RawClient> clients;
    for (std::size_t i = 0; i < 20; ++i) {
      clients.emplace_back(host.port).send(
          last_request(busy_paths.at(i % busy_paths.size()), "Accept-Encoding: gzip\r\n"));
    }
    for (int i = 0; i < requests; ++i) clients.at(i).read_all();
    host.child.write_line("exit");
    host.check_clean_end();
  }
}

TEST_CASE_FIXTURE(Host, "with no thread to be had, dumps and incidents go on" * doctest::skip(sanitized)) {
  ask("refuse_threads 1");
  start();
  CHECK_HAS(ask("error"), "cannot start the monitor: ");
  ask("refuse_threads 0");
  start();

  ask("refuse_threads 1");
  ask("reject");
  CHECK(lists_incident_of("pool1"));
  CHECK(logs("-exhaustion.txt\n"));
  CHECK_HAS(get("/threaddump?all=true"), "  main  (monitor_host+");
  CHECK(ask("callbacks") == "0");
  ask("refuse_threads 0");
  CHECK(eventually([&] { return ask("callbacks") == "1"; }));
}

TEST_CASE_FIXTURE(Host, "allocations may fail anywhere, and it recovers" * doctest::skip(sanitized)) {
  start();
  int pools = 0;
  for (const char* one_in : {"3", "30", "300", "3000", "1000", "100"}) {
    ask(std::string("fail_allocations ") + one_in);
    for (int round = 0; round < 8; ++round) {
      ask("reject");
      ++pools;
      for (const char* path : busy_paths) get(path, round % 2 == 0 ? "Accept-Encoding: gzip\r\n" : "");
    }
  }
  ask("fail_allocations 0");
  CHECK(std::stol(ask("failed_allocations")) > 100);
  ask("reject");
  CHECK(lists_incident_of("pool" + std::to_string(++pools)));
  CHECK(occurrences(get("/metrics"), "\nthreadvitals_pool_threads{") == static_cast<std::size_t>(pools));
  CHECK_HAS(get("/threaddump?all=true"), "  main  (monitor_host+");
  check_clean_end();
}

}  // namespace threadvitals::test
