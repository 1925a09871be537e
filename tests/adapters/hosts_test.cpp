#include "adapters/watched_program.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {
namespace {

std::size_t ledgers_of(const Child& process) {
  std::size_t ledgers = 0;
  for (const auto& file :
       std::filesystem::directory_iterator("/proc/" + std::to_string(process.pid()) + "/fd")) {
    std::error_code closed_meanwhile;
    ledgers += has(std::filesystem::read_symlink(file, closed_meanwhile).string(), "threadvitals-ledger");
  }
  return ledgers;
}

void toggle(Child& host, const char* plugin) {
  host.write_line(plugin);
  REQUIRE(host.read_line() == "done");
}

struct HostWithOtherHttplib {
  explicit HostWithOtherHttplib(const char* program)
      : process({built(program)}, {"THREADVITALS_LISTEN=127.0.0.1:0",
                                   "THREADVITALS_DUMP_DIRECTORY=" + folder.path().string()}) {}

  void check_ends_well_with_its_incident() {
    CHECK(process.finish().status == 0);
    CHECK_FALSE(std::filesystem::is_empty(folder.path()));
  }

  ScratchFolder folder;
  Child process;
  const std::string port = process.read_line();
  const std::string error = process.read_line();
};

}  // namespace

TEST_CASE("plug-ins that are loaded apart share one ledger, which outlives them") {
  WatchedProgram host({built("adapters_plugin_host"), C_PLUGIN, MONITOR_PLUGIN});
  const auto completed = [&](const std::string& pool) {
    return value_in(host.get("/metrics"), "pool_tasks_completed_total", {"pool=\"" + pool + '"'});
  };
  CHECK(eventually([&] { return completed("orders") == 1 && completed("orders-2") == 3; }));
  CHECK(ledgers_of(host.process) == 1);
  toggle(host.process, C_PLUGIN);
  CHECK(eventually([&] { return completed("orders") == -1; }));
  CHECK_HAS(host.get("/threaddump?all=true"), "orders-2");

  toggle(host.process, MONITOR_PLUGIN);
  const std::string maps = whole_file("/proc/" + std::to_string(host.process.pid()) + "/maps");
  CHECK_FALSE(has(maps, C_PLUGIN));
  CHECK_FALSE(has(maps, MONITOR_PLUGIN));
  toggle(host.process, MONITOR_PLUGIN);
  toggle(host.process, C_PLUGIN);
  CHECK(ledgers_of(host.process) == 1);
  CHECK(eventually([&] { return times_in(host.process.errors(), "Watching") == 2; }));
  host.finish();
}

TEST_CASE("a monitor serves in a host that has another httplib, hidden or exported") {
  for (const char* program : {"adapters_hidden_httplib", "adapters_exported_httplib"}) {
    HostWithOtherHttplib host(program);
    CHECK(host.error.empty());
    CHECK_HAS(fetch("http://127.0.0.1:" + host.port + "/metrics").body, "threadvitals_pool_threads");
    CHECK(fetch("http://127.0.0.1:" + host.port + "/missing").status == 404);
    host.check_ends_well_with_its_incident();
  }
}

}  // namespace threadvitals::test
