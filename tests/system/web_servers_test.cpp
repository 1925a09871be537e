// Unmodified servers with pools of workers, whose backend hangs or is slow.
#include "system/web_servers.hpp"

#include <poll.h>

#include <future>

#include "system/server_checks.hpp"

namespace threadvitals::test {
namespace {

/// A server, watched with default settings, whose workers have all been started and seen at rest.
template <class Server>
struct Watched : Server {
  Watched() {
    std::vector<base::Descriptor> clients = hold(this->workers - this->out_of_reach);
    release(clients);
    REQUIRE_MESSAGE(comes_to(this->workers, "pool_threads"), served.get("/pools").body);
  }

  /// Returns once that many workers wait for the backend.
  std::vector<base::Descriptor> hold(int count, const std::string& path = "/hold") {
    std::vector<base::Descriptor> clients;
    // Apache's processes may each take more clients than they have workers.
    while (this->backend.in_progress() < count) {
      REQUIRE(clients.size() < 200);
      const int before = this->backend.in_progress();
      clients.push_back(this->send(path));
      pollfd answer{clients.back().get(), POLLIN, 0};
      for (int i = 0; i < 100 && this->backend.in_progress() == before; ++i) ::poll(&answer, 1, 10);
    }
    return clients;
  }

  void release(std::vector<base::Descriptor>& clients) {
    std::jthread releases([&](const std::stop_token& stop) {
      static_cast<void>(eventually([&] { return this->backend.release(), stop.stop_requested(); }));
    });
    // PHP's worker is not free until its client has closed.
    for (base::Descriptor& client : clients) {
      read_to_end(client);
      client.reset();
    }
    clients.clear();
  }

  double figure(const std::string& metric) const { return served.metric(metric, {label}); }
  bool comes_to(double value, const std::string& metric) const {
    return served.comes_to(value, metric, {label});
  }

  /// With any number of workers held, the active ones are as many as the server says.
  void check_each_count() {
    std::vector<base::Descriptor> clients;
    for (int held = 0; held <= this->workers - this->out_of_reach; ++held) {
      CAPTURE(held);
      std::ranges::move(hold(held), std::back_inserter(clients));
      CHECK_MESSAGE(eventually([&] {
                      const int truth = this->backend.in_progress();
                      return figure("pool_active_threads") == truth && this->busy_workers() == truth;
                    }),
                    served.get("/pools").body);
    }
    release(clients);
  }

  /// Twenty clients wait behind the held workers. `dump` must tell why, and the agent raise it unasked.
  void check_outage(const std::string& path, const Words& words) {
    std::vector<base::Descriptor> clients;
    clients.reserve(24);
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 24; ++i) clients.push_back(this->send(path));
    CHECK(eventually([&] { return served.metric("incidents_total", {"kind=\"exhaustion\""}) >= 1; }));
    MESSAGE(this->pool, ": the incident came after ",
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), " s");
    opening_with(words + Words{"Findings\n  exhaustion: ", "clients of port " + this->port.text},
                 this->process->pid());
    CHECK(comes_to(this->workers, "pool_active_threads"));
    CHECK(eventually([&] { return figure("pool_saturated_seconds_total") > 1; }));
    CHECK(eventually([&] { return figure("pool_queued_tasks") > 0; }));

    CHECK_HAS(served.get("/threaddump?all=true&pool=" + this->pool).body, this->backend.port());
    CHECK_HAS(served.get("/history?pool=" + this->pool).body, this->backend.port());

    // An agent that comes only now does not take the hang for rest.
    const Served late("serve", {"--children", this->process->id()});
    const std::string count = std::to_string(this->workers);
    const std::string full = "\"threads\":" + count + ",\"largest\":" + count + ",\"active\":" + count;
    CHECK_MESSAGE(eventually([&] { return has(late.get("/pools").body, full); }), late.get("/pools").body);
    release(clients);
    CHECK(comes_to(0, "pool_active_threads"));
    CHECK(served.comes_to(0, "findings", {"kind=\"exhaustion\""}));
  }

  const Served served{"serve", {"--children", this->process->id()}};
  const std::string label = "pool=\"" + this->pool + '"';
};

}  // namespace
}  // namespace threadvitals::test

TYPE_TO_STRING(threadvitals::test::Apache);
TYPE_TO_STRING(threadvitals::test::TwoApaches);
TYPE_TO_STRING(threadvitals::test::PhpFpm);
TYPE_TO_STRING(threadvitals::test::Gunicorn);
TYPE_TO_STRING(threadvitals::test::ThreadedGunicorn);
TYPE_TO_STRING(threadvitals::test::Jdk);

namespace threadvitals::test {
namespace {

TEST_CASE_TEMPLATE("the active workers are the server's own count, and its outage is found", Server, Apache,
                   PhpFpm, Gunicorn, ThreadedGunicorn, Jdk) {
  Watched<Server> server;
  CHECK(server.served.metric("pool_info", {server.label, "source=\"inferred\""}) == 1);
  CHECK(server.figure("pool_tasks_completed_total") == -1);
  CHECK(promtool_complaints(server.served.url).empty());

  server.check_each_count();
  CHECK(server.figure("pool_largest_threads") == server.workers);
  CHECK(server.figure("pool_busy_seconds_total") > 0);
  server.check_outage("/hold", {"127.0.0.1:" + server.backend.port() + ", which has not answered"});
}

TEST_CASE("the workers of Apache's two processes are one pool") { Watched<TwoApaches>().check_each_count(); }

TEST_CASE_TEMPLATE("nothing is raised, idle or under load", Server, TwoApaches, PhpFpm, Gunicorn,
                   ThreadedGunicorn, Jdk) {
  const Server server;
  check_no_finding(server.process->pid());
  const Load load(20, [&](std::mt19937& random) { server.ask('/' + std::to_string(random() % 40)); });
  check_no_finding_under_load(server.process->pid(), [&] { return load.done(); });
}

TEST_CASE("the two pools of one master are told apart, and a killed worker is a death") {
  Watched<PhpFpm> server;
  const std::string admin = "pool=\"" + server.name + ":admin.sock\"";
  CHECK(server.served.comes_to(2, "pool_threads", {admin}));
  CHECK(server.figure("pool_worker_deaths_total") == 0);

  const pid_t master = server.process->pid();
  const pid_t worker = proc::TaskFolder(master).children(master).value().front();
  kill_unreaped(worker, master, server.served);
  CHECK(server.served.comes_to(1, "pool_worker_deaths_total", {server.label, "cause=\"signal\""}));
  CHECK(server.comes_to(1, "pool_worker_replacements_total"));
  CHECK(server.served.metric("pool_worker_deaths_total", {admin}) == 0);
  CHECK(server.served.comes_to(1, "incidents_total", {"kind=\"worker_death\""}));
}

TEST_CASE("the JDK's workers are active behind a monitor, and while they wait for a future") {
  SUBCASE("monitor") {
    Watched<Jdk> server;
    server.check_outage("/locked/hold", {"pool-1-thread", "127.0.0.1:" + server.backend.port()});
  }
  SUBCASE("future") {
    Watched<Jdk> server;
    const auto clients = server.hold(3, "/future/hold");
    CHECK_MESSAGE(server.comes_to(3, "pool_active_threads"), server.served.get("/pools").body);
  }
}

TEST_CASE_TEMPLATE("a slow backend is saturation, and the history says where the time went", Server, Apache,
                   PhpFpm) {
  Watched<Server> server;
  const double before = server.figure("pool_saturated_seconds_total");
  // Each waits for about a second before its turn.
  const Load load(2 * server.workers, [&](std::mt19937&) { server.ask("/1000"); });
  CHECK(eventually([&] { return server.figure("pool_saturated_seconds_total") >= before + 6; }));
  std::string history;
  CHECK_MESSAGE(eventually([&] {
                  history = server.served.get("/history").body;
                  return has(history, "with no worker of pool " + server.pool + " free");
                }),
                history);
  MESSAGE(history);
  CHECK(server.served.metric("incidents_total", {"kind=\"exhaustion\""}) == 0);
}

template <class Server>
std::string mean_under_load(std::chrono::seconds length) {
  Watched<Server> server;
  const auto pause = [](std::mt19937& random) {
    return static_cast<int>(std::exponential_distribution<>(1 / 100.0)(random));
  };
  const Load load(server.workers, [&](std::mt19937& random) {
    server.ask('/' + std::to_string(pause(random)));
    std::this_thread::sleep_for(std::chrono::milliseconds(pause(random)));
  });
  double ours = 0, its = 0;
  int samples = 0;
  const double busy_before = server.figure("pool_busy_seconds_total");
  for (const auto end = std::chrono::steady_clock::now() + length; std::chrono::steady_clock::now() < end;
       ++samples) {
    std::this_thread::sleep_for(std::chrono::milliseconds(230));
    ours += server.figure("pool_active_threads");
    its += server.busy_workers();
  }
  const double busy =
      (server.figure("pool_busy_seconds_total") - busy_before) / static_cast<double>(length.count());
  CHECK(ours / its == doctest::Approx(1).epsilon(0.1));
  std::ostringstream row;
  row.precision(3);
  row << server.pool << ": its own mean " << its / samples << ", active " << ours / samples << ", busy "
      << busy;
  return row.str();
}

// One look a second takes minutes to give a mean, so this runs only with --no-skip.
TEST_CASE("the mean of the active workers under a random load" * doctest::skip()) {
  std::vector<std::future<std::string>> rows;
  for (const auto measure : {mean_under_load<TwoApaches>, mean_under_load<PhpFpm>, mean_under_load<Gunicorn>,
                             mean_under_load<ThreadedGunicorn>, mean_under_load<Jdk>})
    rows.push_back(std::async(std::launch::async, measure, std::chrono::seconds(300)));
  for (auto& row : rows) MESSAGE(row.get());
}

}  // namespace
}  // namespace threadvitals::test
