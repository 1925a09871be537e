// What a host does to its whole process, and so needs a process of its own: targets/host.cpp.
#include <unistd.h>

#include <csignal>

#include "monitor/monitored.hpp"
#include "observer/http/raw_client.hpp"
#include "support/requirement.hpp"
#include "support/sanitized.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

struct Host {
  std::string ask(const std::string& command) {
    child.write_line(command);
    return child.read_line();
  }

  void start() { port = std::stoi(ask("start")); }

  /// The whole response; empty if the connection was dropped.
  std::string get(const std::string& path, const std::string& headers = "") const {
    return round_trip(port, last_request(path, headers));
  }

  bool lists_incident_of(const std::string& pool) const {
    return eventually([&] { return has(get("/incidents"), R"("pool":")" + pool + '"'); });
  }

  bool logs(const std::string& part) const {
    return eventually([&] { return has(child.errors(), part); });
  }

  void check_clean_end() {
    const Outcome outcome = child.finish();
    CHECK_MESSAGE(outcome.status == 0, outcome.err);
  }

  ScratchFolder folder;
  Child child{{built("monitor_host")},
              {"THREADVITALS_LISTEN=127.0.0.1:0", "THREADVITALS_MAX_DUMPS=3",
               "THREADVITALS_DUMP_DIRECTORY=" + folder.path().string()}};
  int port = 0;
};

constexpr std::array busy_paths{"/metrics", "/threaddump?format=json", "/pools", "/incidents", "/health"};

}  // namespace

TEST_CASE_FIXTURE(Host,
                  "an idle Monitor adds three threads and under 3 MB of data" * doctest::skip(sanitized)) {
  const long before = std::stol(ask("resident"));
  start();
  CHECK_HAS(get("/metrics"), "threadvitals_up");
  CHECK(ask("threads") == "4");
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

TEST_CASE_FIXTURE(Host, "a host that closes our descriptors keeps the files that get their numbers" *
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

TEST_CASE_FIXTURE(Host, "a connection that fails because the host took its number leaves that number alone" *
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
