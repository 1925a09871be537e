#include <doctest/doctest.h>

#include <csignal>
#include <fstream>

#include "support/certificates.hpp"
#include "support/contains.hpp"
#include "support/eventually.hpp"
#include "support/scrape.hpp"

namespace threadvitals::test {
namespace {

const std::string servers = THREADVITALS_SOURCE_DIR "/build/servers";

std::string second_word(const std::string& line) { return line.substr(line.find(' ') + 1); }

std::size_t count_of(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

struct Shop {
  explicit Shop(const std::string& web_config = "")
      : process({built("shop"), second_word(inventory.read_line())},
                {"THREADVITALS_LISTEN=127.0.0.1:0", "THREADVITALS_WEB_CONFIG_FILE=" + web_config,
                 "THREADVITALS_DUMP_DIRECTORY=" + folder.path().string()}) {}

  std::vector<std::string> customers(const std::string& carts) const {
    return {"curl",
            "--disable",
            "--noproxy",
            "*",
            "--silent",
            "--no-buffer",
            "--parallel",
            "--parallel-immediate",
            front + "/checkout?cart=[" + carts + ']'};
  }

  ScratchFolder folder;
  Child inventory{{built("inventory")}};
  Child process;
  std::string front = second_word(process.read_line());
  std::string monitor = second_word(process.read_line());
};

class Prometheus {
 public:
  /// `settings` are more members of the job, in YAML's flow style.
  explicit Prometheus(const std::string& target, const std::string& settings = "")
      : process_(command(target, settings)) {
    const std::string mark = "\"Listening on\"";
    const auto has_started = [&] {
      return has(process_.errors(), mark) || has(process_.errors(), "No such file");
    };
    REQUIRE(eventually(has_started));
    const std::string log = process_.errors();
    REQUIRE_MESSAGE(has(log, mark), "run scripts/unpack prometheus: ", log);
    const auto start = log.find("127.0.0.1:", log.find(mark));
    url_ = "http://" + log.substr(start, log.find('\n', start) - start);
  }

  void check_comes_to(int value, const std::string& query) const {
    std::string answer;
    const bool reached = eventually([&] {
      answer = fetch(url_ + "/api/v1/query", {"--get", "--data-urlencode", "query=" + query}).body;
      return has(answer, ",\"" + std::to_string(value) + "\"]");
    });
    CHECK_MESSAGE(reached, query, " gave ", answer);
  }

 private:
  std::vector<std::string> command(const std::string& target, const std::string& settings) const {
    const std::string config = folder_.path() / "prometheus.yml";
    std::ofstream(config) << "scrape_configs: [{job_name: shop, scrape_interval: 1s, " << settings
                          << "static_configs: [{targets: ['" << target.substr(target.rfind('/') + 1)
                          << "']}]}]\n";
    return {servers + "/bin/prometheus", "--config.file=" + config, "--web.listen-address=127.0.0.1:0",
            "--storage.tsdb.path=" + (folder_.path() / "data").string()};
  }

  ScratchFolder folder_;
  Child process_;
  std::string url_;
};

}  // namespace

TEST_CASE("a real Prometheus has the shop's exact counts before, during and after its exhaustion") {
  const Shop shop;
  const Prometheus prometheus(shop.monitor);
  const std::string pool = R"({process="shop",pool="orders"})";
  const std::string rejected = R"(threadvitals_pool_tasks_rejected_total{pool="orders",reason="exhausted"})";

  CHECK(count_of(run(shop.customers("1-10")).out, ": done") == 10);
  prometheus.check_comes_to(10, "threadvitals_pool_tasks_completed_total" + pool);
  prometheus.check_comes_to(0, rejected);

  ::kill(shop.inventory.pid(), SIGSTOP);
  Child working(shop.customers("11-18"));
  prometheus.check_comes_to(8, "threadvitals_pool_active_threads" + pool);
  Child waiting(shop.customers("19-34"));
  prometheus.check_comes_to(16, "threadvitals_pool_queued_tasks" + pool);
  CHECK(count_of(run(shop.customers("35-59")).out, "Thread pool is EXHAUSTED!") == 25);
  prometheus.check_comes_to(25, rejected);
  prometheus.check_comes_to(1, R"(threadvitals_incidents_total{kind="exhaustion"})");
  CHECK(promtool_complaints(shop.monitor) == "");

  ::kill(shop.inventory.pid(), SIGCONT);
  CHECK(count_of(working.finish().out + waiting.finish().out, ": done") == 24);
  prometheus.check_comes_to(34, "threadvitals_pool_tasks_completed_total" + pool);
  prometheus.check_comes_to(34, "threadvitals_pool_task_run_seconds_count" + pool);
  prometheus.check_comes_to(0, "threadvitals_pool_active_threads" + pool);
}

TEST_CASE("the shop names its requests, drops those that are stale, and runs its periodic job") {
  const Shop shop;
  const auto metric = [&](const std::string& name, const std::string& label) {
    return value_in(fetch(shop.monitor + "/metrics").body, name, {label});
  };
  CHECK(eventually([&] { return metric("pool_kind_run_seconds_count", "kind=\"collect\"") == 1; }));

  ::kill(shop.inventory.pid(), SIGSTOP);
  Child working(shop.customers("1-8"));
  REQUIRE(eventually([&] { return metric("pool_active_threads", "pool=\"orders\"") == 8; }));
  // Each request's context is on its HTTP task and on its order.
  std::string dump;
  CHECK(eventually([&] {
    dump = fetch(shop.monitor + "/threaddump?all=true").body;
    return count_of(dump, "req=r8") >= 2;
  }));
  CHECK_HAS(dump, "task \"GET /checkout\"");

  std::vector<std::string> impatient = shop.customers("9-9");
  impatient.back() += "&patience=0";
  Child stale(impatient);
  REQUIRE(eventually([&] { return metric("pool_tasks_submitted_total", "pool=\"orders\"") == 9; }));
  ::kill(shop.inventory.pid(), SIGCONT);
  CHECK_HAS(stale.finish().out, "was dropped unrun: its deadline had passed");
  CHECK(count_of(working.finish().out, ": done") == 8);
  CHECK(eventually([&] { return metric("pool_tasks_expired_total", "pool=\"orders\"") == 1; }));
}

TEST_CASE("at SIGTERM the shop takes no more customers, serves the 20 that it has, and ends") {
  Shop shop;
  ::kill(shop.inventory.pid(), SIGSTOP);
  Child customers(shop.customers("1-20"));
  REQUIRE(eventually([&] {
    return value_in(fetch(shop.monitor + "/metrics").body, "pool_queued_tasks", {"pool=\"orders\""}) == 12;
  }));
  ::kill(shop.process.pid(), SIGTERM);
  CHECK(eventually([&] { return fetch(shop.front + "/").status == 0; }));
  ::kill(shop.inventory.pid(), SIGCONT);
  CHECK(count_of(customers.finish().out, ": done") == 20);
  CHECK(shop.process.finish().status == 0);
}

TEST_CASE("a real Prometheus scrapes with a client certificate and a password") {
  const ScratchFolder folder;
  const std::string in = folder.path().string() + '/';
  make_certificate(folder.path(), "server");
  make_certificate(folder.path(), "client");
  std::ofstream(in + "web.yml")
      << "tls_server_config: {cert_file: server.crt, key_file: server.key, "
      << "client_ca_file: client.crt, client_auth_type: RequireAndVerifyClientCert}\n"
      << "basic_auth_users: {prometheus: " << hash_of_secret << "}\n";
  const Shop shop(in + "web.yml");
  const Prometheus prometheus(shop.monitor,
                              "scheme: https, basic_auth: {username: prometheus, password: secret}, "
                              "tls_config: {ca_file: " +
                                  in + "server.crt, cert_file: " + in + "client.crt, key_file: " + in +
                                  "client.key}, ");
  prometheus.check_comes_to(8, "threadvitals_pool_max_threads");
  CHECK(fetch(shop.monitor + "/metrics").status == 400);
}

TEST_CASE("the demo shows the incident and a PromQL answer, ends with an alert firing, and cleans up") {
  const ScratchFolder temporary;
  const Outcome demo = run({THREADVITALS_SOURCE_DIR "/examples/shop/demo", built(""), servers, "once"},
                           {"TMPDIR=" + temporary.path().string()});
  CHECK_MESSAGE(demo.status == 0, demo.err);
  CHECK_HAS(demo.out, "Thread pool is EXHAUSTED! Thread Name: orders");
  CHECK_HAS(demo.out, "all 8 workers are in recvfrom under shop::reserve_stock");
  CHECK_HAS(demo.out, "{pool=\"orders\"} => 16 @");
  CHECK_HAS(demo.out, "ThreadvitalsPoolExhausted, warning: Pool orders of shop");
  CHECK(demo.out.ends_with("Runbook: docs/alerts.md#threadvitalspoolexhausted\n"));
  CHECK(std::filesystem::is_empty(temporary.path()));
}

TEST_CASE("the demo says why a server did not start, and cleans up") {
  const ScratchFolder temporary;
  const Outcome demo = run({THREADVITALS_SOURCE_DIR "/examples/shop/demo", built(""), "/nowhere", "once"},
                           {"TMPDIR=" + temporary.path().string()});
  CHECK(demo.status == 1);
  CHECK_HAS(demo.err, "gave up waiting for Prometheus");
  CHECK_HAS(demo.err, "/nowhere/bin/prometheus");
  CHECK(std::filesystem::is_empty(temporary.path()));
}

}  // namespace threadvitals::test
