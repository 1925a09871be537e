#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <sstream>

#include "monitor/monitored.hpp"
#include "monitor/targets/footprint.hpp"
#include "support/sanitized.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

/// The status file of each of this process's threads that is ours.
std::vector<std::string> own_threads() {
  std::vector<std::string> statuses;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status = whole_file(task.path() / "status");
    if (status.starts_with("Name:\ttv-")) statuses.push_back(std::move(status));
  }
  return statuses;
}

}  // namespace

TEST_CASE_FIXTURE(Monitored,
                  "an idle Monitor has four named threads, deaf to signals, and leaves nothing behind") {
  // The ledger keeps a descriptor for good, and libunwind a pipe.
  dump_threads();
  REQUIRE(eventually([] { return own_threads().empty(); }));
  const auto threads = entries_in("/proc/self/task");
  const auto descriptors = entries_in("/proc/self/fd");

  start();
  FullPool("orders", 1).reject();
  CHECK(get("/incidents/" + incident(1).id).status == 200);
  CHECK(get("/threaddump").status == 200);
  CHECK(
      eventually([&] { return own_threads().size() == 4 && entries_in("/proc/self/task") <= threads + 4; }));
  for (const std::string& status : own_threads()) {
    const auto blocked = std::stoull(status.substr(status.find("SigBlk:") + 7), nullptr, 16);
    for (const int signal :
         {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGCHLD, SIGUSR1, SIGALRM, SIGPROF, SIGRTMIN}) {
      CHECK((blocked >> (signal - 1) & 1) == 1);
    }
  }
  monitor.reset();
  CHECK(eventually([&] { return own_threads().empty() && entries_in("/proc/self/fd") <= descriptors; }));
}

TEST_CASE_FIXTURE(Monitored, "with its port taken it says so, and still records incidents") {
  Monitored first;
  first.start();
  options.listen = "127.0.0.1:" + std::to_string(first.monitor->port());
  start();
  CHECK(monitor->port() == 0);
  CHECK_HAS(monitor->error(), options.listen);
  FullPool full("orders", 1);
  full.reject();
  CHECK(std::filesystem::exists(incident(1).path));
  CHECK(eventually([&] { return log.count(options.listen) == 1; }));
}

TEST_CASE_FIXTURE(Monitored, "a sink and a callback that hang stop nothing, not even the destructor") {
  std::promise<void> opener;
  const std::shared_future<void> gate = opener.get_future();
  options.log_sink = [gate](LogLevel, std::string_view) { gate.wait(); };
  options.on_incident = [gate](const Incident&) { gate.wait(); };
  start();
  for (const char* name : {"first", "second"}) FullPool(name, 1).reject();
  CHECK(eventually([&] { return occurrences(get("/incidents").body, "\"id\"") == 2; }));
  CHECK(get("/threaddump").status == 200);
  monitor.reset();
  opener.set_value();
  CHECK(eventually([] { return own_threads().empty(); }));
}

TEST_CASE_FIXTURE(Monitored, "a thread that is cancelled finishes with the Monitor first") {
  bool finished = false;
  std::thread([&] {
    ::pthread_cancel(::pthread_self());
    start();
    finished = !detail::metric_source(*monitor)().empty() && !dump_threads().threads().empty();
    monitor.reset();
    ::pthread_testcancel();
    finished = false;
  }).join();
  CHECK(finished);
}

// ThreadSanitizer cannot start a thread in the child of a process that has several.
TEST_CASE_FIXTURE(Monitored,
                  "in a forked child it is inert, and a new one works" * doctest::skip(sanitized)) {
  start();
  REQUIRE(eventually([&] { return log.count() == 1; }));
  const pid_t child = ::fork();
  if (child == 0) {
    const bool inert = monitor->port() == 0;
    monitor.reset();
    options.process = "child";
    options.log_sink = [](LogLevel, std::string_view) {};
    start();
    const bool serves = monitor->port() != 0;
    FullPool("in-child", 1).reject();
    monitor.reset();
    ::_exit(inert && serves && incidents().size() == 1 ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(get("/incidents").body == "{\"incidents\":[]}\n");
}

TEST_CASE("the library exports only its API") {
  std::istringstream symbols(
      run({"nm", "--dynamic", "--defined-only", "--demangle", "-j", THREADVITALS_LIBRARY}).out);
  int count = 0;
  for (std::string symbol; std::getline(symbols, symbol); ++count) {
    const bool in_api = symbol.starts_with("threadvitals_") || symbol.starts_with("threadvitals::Monitor") ||
                        symbol.starts_with("threadvitals::Dump::") ||
                        symbol.starts_with("threadvitals::dump_threads") ||
                        symbol.starts_with("threadvitals::detail::metric_source");
    CHECK_MESSAGE(in_api, symbol);
  }
  CHECK(count > 8);
}

}  // namespace threadvitals::test
