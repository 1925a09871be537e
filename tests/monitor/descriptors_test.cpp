// A Monitor has descriptors of its own, except under a sanitizer or where the kernel refuses.
#include <fcntl.h>
#include <poll.h>

#include <fstream>
#include <map>

#include "monitor/host.hpp"
#include "observer/base/descriptor.hpp"
#include "support/sanitized.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

std::map<int, std::string> table_of(pid_t process) {
  std::map<int, std::string> table;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/fd")) {
    std::error_code closed;
    table[std::stoi(entry.path().filename())] = std::filesystem::read_symlink(entry, closed);
  }
  return table;
}

bool is_locked(const std::string& path) {
  const base::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock wanted = {.l_type = F_WRLCK};
  return ::fcntl(file.get(), F_GETLK, &wanted) == 0 && wanted.l_type != F_UNLCK;
}

/// Has the Monitor open all that it ever does.
void exercise(Host& host) {
  host.ask("reject");
  CHECK(host.lists_incident_of("pool1"));
  CHECK_HAS(host.get("/threaddump?all=true&lines=true"), "targets/host.cpp:");
  CHECK_HAS(host.get("/metrics"), "threadvitals_up");
}

}  // namespace

TEST_CASE("a host whose standard streams are closed finds nothing of ours under their numbers" *
          doctest::skip(sanitized)) {
  std::vector<std::string> launcher;
  SUBCASE("with our own table") {}
  SUBCASE("where that is refused") { launcher = {built("confined"), "refuse"}; }
  SUBCASE("where asking for it would be fatal") { launcher = {built("confined"), "kill"}; }
  Host host(launcher);
  REQUIRE(host.ask("close 2") == "0");
  host.start();
  const RawClient waiting(host.port);
  waiting.send("GET /-/healthy HTTP/1.1\r\n\r\n");
  REQUIRE(eventually([&] { return waiting.readable(); }));
  CHECK_HAS(host.get("/threaddump?format=json"), "monitor_host");
  // In the host's table, a file that is being read may have the number for an instant.
  CHECK(eventually([&] { return !table_of(host.child.pid()).contains(STDERR_FILENO); }));
  CHECK(table_of(host.child.pid()).size() < 20);
  host.check_clean_end();
}

TEST_CASE_FIXTURE(Host, "after closefrom the host's files stay open, and the Monitor works on" *
                            doctest::skip(sanitized)) {
  start();
  ask("closefrom");
  for (int number = 3; number < 20; ++number) REQUIRE(ask("open /dev/zero") == std::to_string(number));
  const auto before = table_of(child.pid());
  exercise(*this);
  CHECK(ask("dump") != "0");
  // Our threads wait on the same numbers, which mean other files to them.
  CHECK_FALSE(has(get("/threaddump?format=json"), "/dev/zero"));
  ask("stop");
  CHECK(table_of(child.pid()) == before);
  CHECK(logs("-exhaustion.txt\n"));
}

TEST_CASE_FIXTURE(Host, "with 48 busy threads, the host can open all of its 20 spare descriptors" *
                            doctest::skip(sanitized)) {
  start();
  REQUIRE(ask("busy") == "busy");
  CHECK_HAS(get("/threaddump?all=true"), "open_files_while_busy");
  CHECK(ask("") == "0");
}

TEST_CASE("the host's fcntl locks stay, on its executable and on its pools_file" * doctest::skip(sanitized)) {
  const ScratchFolder folder;
  const std::string pools_file = folder.path() / "pools";
  std::ofstream(pools_file) << "threadname=early&threads=2\n";
  Host host({}, {"THREADVITALS_POOLS_FILE=" + pools_file});
  for (const std::string& path : {built("monitor_host"), pools_file})
    REQUIRE(host.ask("lock " + path) == "0");
  host.start();
  CHECK(host.logs("there is no ThreadPool early yet"));
  exercise(host);
  CHECK(host.ask("dump") != "0");
  host.ask("stop");
  CHECK(is_locked(built("monitor_host")));
  CHECK(is_locked(pools_file));
}

TEST_CASE_FIXTURE(Monitored, "a pipe that the host closes is closed") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
  const base::Descriptor reader(ends[0]);
  start();
  ::close(ends[1]);
  pollfd end{.fd = reader.get()};
  CHECK(::poll(&end, 1, 0) == 1);
}

TEST_CASE_FIXTURE(Monitored,
                  "callbacks, what they own, and workers that the pools_file starts have the host's "
                  "descriptors") {
  const std::string path = folder.path() / "written";
  auto file = std::make_shared<std::ofstream>(path);
  options.on_incident = [file](const Incident&) { *file << "incident" << std::endl; };
  file = std::make_shared<std::ofstream>(path + "-log");
  options.log_sink = [file](LogLevel, std::string_view line) { *file << line; };
  file.reset();
  options.pools_file = folder.path() / "pools";
  std::ofstream(options.pools_file) << "threadname=grown&corethreads=2&threads=2\n";

  std::promise<void> opener;
  ThreadPool pool(PoolOptions::fixed("grown", 1, 1));
  std::ofstream by_worker(path + "-worker");
  std::latch is_running(1);
  pool.execute([&, gate = opener.get_future().share()] {
    is_running.count_down();
    gate.wait();
  });
  is_running.wait();
  auto written = pool.submit([&] { by_worker << "worker" << std::endl; });
  monitor.emplace(std::move(options));
  written.get();
  opener.set_value();
  FullPool("orders", 1).reject();
  monitor.reset();
  CHECK(whole_file(path + "-worker") == "worker\n");
  CHECK_HAS(whole_file(path), "incident\n");
  // Only the stream's destructor has flushed it.
  CHECK_HAS(whole_file(path + "-log"), "Watching shop");
}

TEST_CASE_FIXTURE(Host, "a plug-in may start a Monitor and take a dump as it is loaded") {
  CHECK(ask("load " MONITOR_PLUGIN) == "loaded");
  CHECK(logs("Watching monitor_host"));
  check_clean_end();
}

}  // namespace threadvitals::test
