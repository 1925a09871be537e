// Against Debian's Alertmanager, on loopback and with no cluster.
#include <array>
#include <fstream>
#include <nlohmann/json.hpp>

#include "agent/served.hpp"
#include "observer/notify/open_alerts.hpp"
#include "support/certificates.hpp"
#include "support/requirement.hpp"

namespace threadvitals::test {
namespace {

bool can_run_alertmanager() {
  const Outcome unpacking = run({THREADVITALS_SOURCE_DIR "/scripts/unpack", "prometheus-alertmanager"});
  REQUIRE_MESSAGE(unpacking.status == 0, unpacking.err);
  return available(run({"unshare", "--map-root-user", "--mount", "true"}).status == 0,
                   "Debian's Alertmanager needs a mount namespace, for its templates in /usr/share");
}

/// With the shipped configuration.
struct Alertmanager {
  explicit Alertmanager(const Words& flags = {})
      : process(
            Words{
                "unshare", "--map-root-user", "--mount", "sh", "-c",
                R"(mount --bind "$0/root/usr/share" /usr/share && exec "$0/bin/prometheus-alertmanager" "$@")",
                project / "build/servers", "--config.file", project / "deploy/prometheus/alertmanager.yml",
                "--storage.path", folder.path(), "--web.listen-address=127.0.0.1:0",
                "--cluster.listen-address="} +
            flags) {
    REQUIRE_MESSAGE(eventually([&] { return has(process.errors(), "msg=\"TLS is"); }), process.errors());
    const std::string log = process.errors();
    const std::size_t start = log.find("127.0.0.1:", log.find("Listening on"));
    address = log.substr(start, log.find_first_of(" \n", start) - start);
  }

  nlohmann::json ask(const std::string& what) const {
    const Reply reply = fetch(scheme + address + "/api/v2/" + what, curl_options);
    REQUIRE_MESSAGE(reply.status == 200, reply.body);
    return nlohmann::json::parse(reply.body);
  }
  /// Waits for the one alert that is firing.
  nlohmann::json alert() const {
    REQUIRE(eventually([&] { return ask("alerts").size() == 1; }));
    return ask("alerts").at(0);
  }

  const std::filesystem::path project = THREADVITALS_SOURCE_DIR;
  ScratchFolder folder;
  Child process;
  std::string scheme = "http://";
  std::string address;
  Words curl_options;
};

}  // namespace

TEST_CASE("alertmanager: a deadlock is posted with its cause, and joins the rule's alert") {
  if (!can_run_alertmanager()) return;
  const Alertmanager alertmanager;
  Service service;
  const Served served("serve", {service.id(), "--alertmanager.url", alertmanager.address + "/#/alerts",
                                "--alertmanager.label=job=shop"});
  service.order("deadlock two threads");

  const nlohmann::json alert = alertmanager.alert();
  CHECK(alert["labels"]["alertname"] == "ThreadvitalsDeadlock");
  CHECK(alert["labels"]["job"] == "shop");
  CHECK_HAS(alert["annotations"]["summary"].get<std::string>(), "Deadlock of 2 threads");
  CHECK_HAS(fetch(alert["generatorURL"].get<std::string>()).body, "Deadlock of 2 threads");
  CHECK(eventually([&] { return served.metric("notifications_total", {"outcome=\"sent\""}) >= 1; }));

  // As Prometheus sends it, which knows the agent by another address.
  const std::string of_the_rule = R"([{"labels": {"alertname": "ThreadvitalsDeadlock", "severity": "critical",
      "process": "agent_service", "job": "threadvitals", "instance": "10.0.0.7:10075"}}])";
  REQUIRE(fetch("http://" + alertmanager.address + "/api/v2/alerts", {"--json", of_the_rule}).status == 200);
  CHECK(eventually([&] {
    const nlohmann::json groups = alertmanager.ask("alerts/groups");
    return groups.size() == 1 && groups[0]["alerts"].size() == 2;
  }));
}

TEST_CASE("alertmanager: a stall is resolved when it clears, and fires again when it is back") {
  if (!can_run_alertmanager()) return;
  const Alertmanager alertmanager;
  Service service;
  // An IPv6 address with letters in it.
  const std::string url = "[::ffff:7f00:1]" + alertmanager.address.substr(alertmanager.address.find(':'));
  const Served served("serve", {service.id(), "--stall.after=1s", "--alertmanager.url", url});
  service.order("hold a waiter up");
  CHECK(alertmanager.alert()["labels"]["alertname"] == "ThreadvitalsStall");
  service.order("let the waiter go");
  CHECK(eventually([&] { return alertmanager.ask("alerts").empty(); }));
  service.order("hold a waiter up");
  CHECK_HAS(alertmanager.alert()["annotations"]["summary"].get<std::string>(), "g_report");
}

TEST_CASE("alertmanager: each of several gets the alert, though the first hangs") {
  if (!can_run_alertmanager()) return;
  const std::array<Alertmanager, 3> cluster{Alertmanager(), Alertmanager(), Alertmanager()};
  ::kill(cluster[0].process.pid(), SIGSTOP);
  Service service;
  const Served served("serve", {service.id(), "--alertmanager.url", cluster[0].address, "--alertmanager.url",
                                cluster[1].address + ",http://tv:a,b@" + cluster[2].address});
  service.order("exhaust");
  CHECK(cluster[1].alert()["labels"]["pool"] == "orders");
  CHECK(cluster[2].alert()["labels"]["pool"] == "orders");
  ::kill(cluster[0].process.pid(), SIGCONT);
  CHECK(cluster[0].alert()["labels"]["pool"] == "orders");
}

TEST_CASE("alertmanager: the end of a short stall counts, though our clock is ahead") {
  using namespace std::chrono_literals;
  if (!can_run_alertmanager()) return;
  const Alertmanager alertmanager;
  notify::OpenAlerts alerts(10min);
  base::Clock::time_point now{100h};
  const auto our_clock = [] { return std::chrono::system_clock::now() + 2s; };
  const auto post = [&] {
    const std::string json = notify::alerts_json(alerts.take_due(now, our_clock()), {.host = "web"});
    REQUIRE(fetch("http://" + alertmanager.address + "/api/v2/alerts", {"--json", json}).status == 200);
    alerts.settle(true, now);
    return alertmanager.ask("alerts").size();
  };
  alerts.add({.kind = model::Kind::stall, .process = "shop", .time = our_clock() - 10s}, "", now);
  const model::HeldFinding stall{.finding = {.kind = model::Kind::stall}};
  alerts.follow("shop", {&stall, 1}, notify::Change::look, now, our_clock());
  CHECK(post() == 1);
  alerts.follow("shop", {}, notify::Change::look, now += 6s, our_clock());
  now += 3s;
  CHECK(post() == 0);
}

TEST_CASE("alertmanager: the command of run does not get the URL") {
  const Outcome outcome =
      run({"env", "THREADVITALS_ALERTMANAGER_URL=tv:secret@127.0.0.1:1", built("threadvitals"), "run",
           "--web.listen-address=127.0.0.1:0", "--dump.max=0", "--", "env"});
  CHECK_HAS(outcome.out, "PATH=");
  CHECK_FALSE(has(outcome.out, "secret"));
}

TEST_CASE("alertmanager: a host may exit in the middle of a post") {
  if (!can_run_alertmanager()) return;
  const Alertmanager alertmanager;
  const ScratchFolder folder;
  Child host({built("monitor_host")},
             {"THREADVITALS_LISTEN=127.0.0.1:0", "THREADVITALS_ALERTMANAGER_URL=" + alertmanager.address,
              "THREADVITALS_DUMP_DIRECTORY=" + folder.path().string()});
  for (const char* order : {"start", "reject"}) {
    host.write_line(order);
    host.read_line();
  }
  alertmanager.alert();
  ::kill(alertmanager.process.pid(), SIGSTOP);
  host.write_line("reject");
  host.read_line();
  CHECK(eventually([&] {
    return !run({"ss", "-Htn", "state", "established", "dst", alertmanager.address}).out.empty();
  }));
  host.write_line("exit");
  ::kill(alertmanager.process.pid(), SIGCONT);
  const Outcome outcome = host.finish();
  CHECK_MESSAGE(outcome.status == 0, outcome.err);
}

TEST_CASE("alertmanager: under run, an unclean exit is posted before the agent ends") {
  if (!can_run_alertmanager()) return;
  const Alertmanager alertmanager;
  Served served("run", {"--alertmanager.url=http://" + alertmanager.address, "--", built("agent_service")});
  served.agent.write_line("fill");
  REQUIRE(served.comes_to(2, "pool_active_threads"));
  served.agent.write_line("crash");
  CHECK(served.agent.finish().status == 128 + SIGSEGV);
  const nlohmann::json alerts = alertmanager.ask("alerts?filter=alertname=ThreadvitalsUncleanExit");
  REQUIRE(alerts.size() == 1);
  CHECK_HAS(alerts[0]["annotations"]["summary"].get<std::string>(), "price cart");
}

TEST_CASE("alertmanager: one that hangs delays nothing, and gets the alert later") {
  if (!can_run_alertmanager()) return;
  const Alertmanager alertmanager;
  ::kill(alertmanager.process.pid(), SIGSTOP);
  Service service;
  const Served served("serve", {service.id(), "--alertmanager.url", alertmanager.address});
  service.order("exhaust an oddly named pool");
  REQUIRE(served.comes_to(1, "incidents_total", {"kind=\"exhaustion\""}));
  service.order("deadlock two threads");
  CHECK(served.comes_to(1, "incidents_total", {"kind=\"deadlock\""}));
  CHECK(served.metric("notifications_total", {"outcome=\"sent\""}) == 0);
  ::kill(alertmanager.process.pid(), SIGCONT);
  CHECK(eventually([&] {
    const std::string alerts = alertmanager.ask("alerts").dump();
    return has(alerts, "ThreadvitalsPoolExhausted") && has(alerts, "ThreadvitalsDeadlock");
  }));
}

TEST_CASE("alertmanager: HTTPS is verified, a refusal is retried and counted, and no password is logged") {
  if (!can_run_alertmanager()) return;
  const ScratchFolder folder;
  make_certificate(folder.path(), "alerts");
  const std::string certificate = folder.path() / "alerts.crt";
  std::ofstream(folder.path() / "web.yml")
      << "tls_server_config: {cert_file: alerts.crt, key_file: alerts.key}\n"
      << "basic_auth_users: {tv: '" << hash_of_secret << "'}\n";
  Alertmanager alertmanager({"--web.config.file", folder.path() / "web.yml"});
  alertmanager.scheme = "https://";
  alertmanager.curl_options = {"--cacert", certificate, "--user", "tv:secret"};

  Service service;
  const auto serve = [&](const std::string& trusted, const std::string& url) {
    return Served("serve", {service.id()},
                  {"env", "SSL_CERT_FILE=" + trusted, "THREADVITALS_ALERTMANAGER_URL=https://" + url,
                   built("threadvitals")});
  };
  const std::string port = alertmanager.address.substr(alertmanager.address.find(':'));
  const Served untrusting = serve("/dev/null", "tv:secret@127.0.0.1" + port);
  const Served misnamed = serve(certificate, "tv:secret@localhost" + port);
  const Served refused = serve(certificate, "tv:not/the@secret@127.0.0.1" + port);
  service.order("exhaust");
  CHECK(untrusting.logs("its certificate is not trusted"));
  CHECK(refused.logs("https://" + alertmanager.address + ": it answered with status 401"));
  for (const Served* served : {&untrusting, &misnamed, &refused}) {
    CHECK(eventually([&] { return served->metric("notifications_total", {"outcome=\"failed\""}) >= 2; }));
    CHECK_FALSE(has(served->agent.errors(), "secret"));
  }
  CHECK(alertmanager.ask("alerts").empty());

  const Served accepted = serve(certificate, "tv:s%65cret@127.0.0.1" + port + "/api/v2/alerts");
  CHECK(alertmanager.alert()["labels"]["pool"] == "orders");
}

TEST_CASE("alertmanager: a bad URL is refused without being quoted") {
  for (const char* url :
       {"ftp://tv:secret@127.0.0.1", "http://tv:secret", "http://tv:secret@", "http://127.0.0.1:0",
        "http://127.0.0.1:1/?token=secret", "http://127.0.0.1:1,ftp://tv:secret@127.0.0.1:2",
        "http://127.0.0.1:1 http://tv:secret@127.0.0.1:2"}) {
    const Outcome outcome = run({built("threadvitals"), "serve", "--alertmanager.url", url});
    CHECK(outcome.status == 2);
    CHECK_HAS(outcome.err, "--alertmanager.url: the URL ");
    CHECK_FALSE(has(outcome.err, "secret"));
  }
}

}  // namespace threadvitals::test
