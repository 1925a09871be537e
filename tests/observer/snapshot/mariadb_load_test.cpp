// A real server, whose locks are fought over, must raise no alarm.

#include <deque>

#include "observer/diagnose/findings.hpp"
#include "observer/snapshot/servers.hpp"

namespace threadvitals::test {
namespace {

std::vector<std::string> client_of(const MariaDb& server, const std::string& statements) {
  return {unpacked("mariadb-client-core", "mariadb"),
          "--no-defaults",
          "--socket=" + server.socket.string(),
          "--batch",
          "--skip-column-names",
          "--delimiter=//",
          "--execute=" + statements};
}

/// Transactions on a few hot rows, each followed by a scan, until it is killed with its server.
constexpr const char* endless_work = R"(
  USE shop //
  BEGIN NOT ATOMIC
    DECLARE chosen INT;
    LOOP
      SET chosen = 1 + FLOOR(RAND() * 4);
      START TRANSACTION;
      UPDATE stock SET sold = sold + 1 WHERE id = chosen;
      COMMIT;
      SELECT COUNT(*) INTO @ignored FROM stock WHERE sold > 0;
      DO SLEEP(0.002);
    END LOOP;
  END)";

TEST_CASE("10,000 scans of MariaDB under load give no finding") {
  const MariaDb server;
  const auto ask = [&](const std::string& statements) { return run(client_of(server, statements)); };
  REQUIRE_MESSAGE(eventually([&] { return ask("DO 1").status == 0; }), server.process.errors());
  const Outcome prepared = ask(
      "CREATE DATABASE shop // CREATE TABLE shop.stock (id INT PRIMARY KEY, sold BIGINT) ENGINE = InnoDB // "
      "INSERT INTO shop.stock VALUES (1, 0), (2, 0), (3, 0), (4, 0)");
  REQUIRE_MESSAGE(prepared.status == 0, prepared.err);
  const auto transactions = [&] { return std::stol(ask("SELECT SUM(sold) FROM shop.stock").out); };

  std::deque<Child> clients;
  for (int i = 0; i < 8; ++i) clients.emplace_back(client_of(server, endless_work));
  REQUIRE_MESSAGE(eventually([&] { return transactions() > 0; }), clients.front().errors());

  snapshot::Snapshotter snapshotter({.pid = server.process.pid()});
  auto request = patient();
  request.running_threads = false;
  long lock_waits = 0, done = 0;
  for (int scan = 1; scan <= 10'000; ++scan) {
    const model::Snapshot snapshot = snapshotter.take(request, {});
    for (const model::Finding& finding : diagnose::findings(snapshot)) FAIL_CHECK(finding.summary);
    for (const model::Thread& thread : snapshot.threads) {
      lock_waits += thread.state == model::ThreadState::blocked ? 1 : 0;
    }
    if (scan % 2500 != 0) continue;
    const long before = std::exchange(done, transactions());
    CHECK(done > before);
  }
  MESSAGE(done, " transactions; threads seen waiting for a lock: ", lock_waits);
  CHECK(lock_waits > 0);
}

}  // namespace
}  // namespace threadvitals::test
