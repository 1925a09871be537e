#include <threadvitals/monitor.h>

#include <csignal>
#include <cstdlib>

#include "monitor/monitored.hpp"
#include "support/other_users.hpp"

namespace threadvitals::test {
namespace {

/// Set before a Monitor's threads start, and unset after they have ended.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) { ::setenv(name, value.c_str(), 1); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { ::unsetenv(name_); }

 private:
  const char* name_;
};

}  // namespace

TEST_CASE("MonitorOptions::parse takes Dubbo's dump parameters") {
  const auto options =
      MonitorOptions::parse("dubbo://10.0.0.1:20880/Shop?threads=8&dump.directory=%2Fvar/my%20dumps\r\n");
  CHECK(options.dump_directory == "/var/my dumps");
  CHECK(options.max_dumps == 50);
  CHECK(MonitorOptions::parse("dump.enable=FALSE").max_dumps == 0);
  CHECK_THROWS_WITH_AS(MonitorOptions::parse("dump.enable=maybe"),
                       "threadvitals: line 1: dump.enable: 'maybe' is not true or false",
                       std::invalid_argument);
}

TEST_CASE("MonitorOptions::parse reads text as people write it") {
  for (const char* text :
       {"\xef\xbb\xbf# Where to?\r\nDump.Directory = \"/var/my dumps\" # ours\r\ndump.enable=false\r\n# "
        "dump.enable=true",
        "dubbo.application.dump-directory=/var/my "
        "dumps\ndubbo.application.dumpEnable=false\ndubbo.protocol.threads=8",
        "dubbo:\n  application:\n    dump:\n      directory: '/var/my dumps'\n      enable: no\n",
        "dubbo%3A%2F%2Fh%3A1%2Fs%3Fdump.directory%3D%2Fvar%2Fmy%2520dumps%26dump.enable%3Dfalse"}) {
    CAPTURE(text);
    CHECK(MonitorOptions::parse(text).dump_directory == "/var/my dumps");
    CHECK(MonitorOptions::parse(text).max_dumps == 0);
  }
  CHECK_THROWS_WITH_AS(MonitorOptions::parse("\ndump.directory /var/dumps"), doctest::Contains("line 2"),
                       std::invalid_argument);
}

TEST_CASE_FIXTURE(Monitored, "an invalid option is named") {
  const char* field = "";
  SUBCASE("listen") { options.listen = "127.0.0.1:port", field = "listen"; }
  SUBCASE("dump_interval") { options.dump_interval = std::chrono::seconds(-1), field = "dump_interval"; }
  SUBCASE("history") { options.history = std::chrono::seconds(-1), field = "history"; }
  SUBCASE("alertmanager_url") { options.alertmanager_url = "ftp://127.0.0.1", field = "alertmanager_url"; }
  SUBCASE("alertmanager_labels") { options.alertmanager_labels = "job", field = "alertmanager_labels"; }
  SUBCASE("dump_signal") { options.dump_signal = SIGKILL, field = "dump_signal"; }
  CHECK_THROWS_WITH_AS(start(), doctest::Contains(field), std::invalid_argument);
}

TEST_CASE_FIXTURE(Monitored, "alertmanager_url: an incident is posted, and a refusal is counted") {
  // Another Monitor stands for a server that takes no alerts.
  Monitored refusing;
  refusing.start();
  options.alertmanager_url = "tv:secret@127.0.0.1:" + std::to_string(refusing.monitor->port());
  start();
  FullPool full("orders", 1);
  full.reject();
  CHECK(eventually([&] { return metric("notifications_total", "outcome=\"failed\"") >= 1; }));
  CHECK(eventually([&] { return log.count("it answered with status 4") == 1; }));
  CHECK(log.count("secret") == 0);
}

TEST_CASE_FIXTURE(Monitored, "the environment wins") {
  const Variable listen("THREADVITALS_LISTEN", "127.0.0.1:0\r");
  const Variable process("THREADVITALS_PROCESS", "renamed\r");
  const Variable directory("THREADVITALS_DUMP_DIRECTORY", folder.path() / "other");
  const Variable interval("THREADVITALS_DUMP_INTERVAL", "0s");
  const Variable count("THREADVITALS_MAX_DUMPS", " 1");
  const Variable signal("THREADVITALS_DUMP_SIGNAL", "SIGRTMIN+5");
  const Variable level("THREADVITALS_LOG_LEVEL", "ERROR");
  const Variable history("THREADVITALS_HISTORY", "0");
  options.listen = "";
  start();
  CHECK(monitor->error() == "");
  CHECK_HAS(get("/history").body, "turned off");
  for (std::size_t number = 1; number <= 2; ++number) {
    FullPool full("orders", 1);
    full.reject();
    CHECK(incident(number).path.parent_path() == folder.path() / "other/renamed");
  }
  CHECK(occurrences(get("/incidents").body, R"("process":"renamed")") == 1);
  monitor.reset();
  CHECK(log.text() == "");
}

TEST_CASE_FIXTURE(Monitored, "a bad variable is an error to read, never an exception") {
  const Variable interval("THREADVITALS_DUMP_INTERVAL", "ten minutes");
  const Variable listen("THREADVITALS_LISTEN", "127.0.0.1:port");
  start();
  CHECK_HAS(monitor->error(), "THREADVITALS_DUMP_INTERVAL is ignored: 'ten minutes' is not a duration");
  CHECK_HAS(monitor->error(), "THREADVITALS_LISTEN: ");
  CHECK(monitor->port() == 0);
  monitor.reset();
}

TEST_CASE_FIXTURE(Monitored, "other local users see code only if they are allowed") {
  if (!can_switch_users()) return;
  std::optional<Variable> variable;
  SUBCASE("by the option") { options.allowed_users = {"no-such-user", "61001"}; }
  SUBCASE("by the variable") {
    options.allowed_users = {"61002"};
    variable.emplace("THREADVITALS_ALLOWED_USERS", "no-such-user, 61001,\r");
  }
  start();
  CHECK_HAS(monitor->error(), "allowed_users: there is no user 'no-such-user'");
  const std::string url = "http://127.0.0.1:" + std::to_string(monitor->port());
  for (const char* path : {"/threaddump", "/pools", "/incidents", "/", "/page/status"}) {
    INFO(std::string(path));
    CHECK(fetch_as(alice, url + path).status == 200);
    CHECK(fetch_as(bob, url + path).status == 403);
  }
  CHECK(fetch_as(bob, url + "/metrics").status == 200);
  monitor.reset();
}

TEST_CASE_FIXTURE(Monitored, "the C options name allowed users too") {
  if (!can_switch_users()) return;
  threadvitals_monitor_options given = THREADVITALS_MONITOR_OPTIONS_INIT;
  given.listen = "127.0.0.1:0";
  given.dump_directory = folder.path().c_str();
  given.log_level = THREADVITALS_LOG_ERROR;
  given.allowed_users = "root,61001";
  threadvitals_monitor* made = threadvitals_monitor_create(&given);
  const std::string url = "http://127.0.0.1:" + std::to_string(threadvitals_monitor_port(made)) + "/pools";
  CHECK(fetch_as(alice, url).status == 200);
  CHECK(fetch_as(bob, url).status == 403);
  threadvitals_monitor_destroy(made);
}

TEST_CASE_FIXTURE(Monitored, "the defaults are the executable's name and the user's state folder") {
  const Variable state("XDG_STATE_HOME", folder.path());
  options.process.clear();
  options.dump_directory.clear();
  start();
  FullPool("orders", 1).reject();
  monitor.reset();
  CHECK(incident(1).path.parent_path() == folder.path() / "threadvitals/monitor_test");
}

TEST_CASE_FIXTURE(Monitored, "THREADVITALS_DISABLE turns it off") {
  const Variable disable("THREADVITALS_DISABLE", "1");
  start();
  CHECK(monitor->port() == 0);
  CHECK(monitor->error() == "");
  FullPool("orders", 1).reject();
  monitor.reset();
  CHECK(incidents().empty());
  CHECK(log.text() == "");
}

}  // namespace threadvitals::test
