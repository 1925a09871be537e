// Real servers, as Debian builds them: what holds them up is in the first lines of a dump, and neither their
// idleness nor their load raises an alarm.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <deque>
#include <fstream>

#include "observer/base/descriptor.hpp"
#include "observer/servers.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "observer/staged.hpp"
#include "observer/stepped_watch.hpp"
#include "system/server_checks.hpp"

namespace threadvitals::test {
namespace {

struct Shop {
  explicit Shop(const std::string& thread_handling = "one-thread-per-connection") : server{thread_handling} {
    REQUIRE_MESSAGE(eventually([&] { return run(client("DO 1")).status == 0; }), server.process.errors());
    const Outcome prepared =
        run(client("CREATE DATABASE shop // CREATE TABLE shop.stock (id INT PRIMARY KEY, sold BIGINT) ENGINE "
                   "= InnoDB // "
                   "INSERT INTO shop.stock VALUES (1, 0), (2, 0), (3, 0), (4, 0)"));
    REQUIRE_MESSAGE(prepared.status == 0, prepared.err);
  }

  Words client(const std::string& statements) const {
    return {program,          "--no-defaults",          "--socket=" + server.socket.string(),
            "--batch",        "--skip-column-names",    "--unbuffered",
            "--delimiter=//", "--execute=" + statements};
  }

  void start_clients(int count, const std::string& statements) {
    for (int i = 0; i < count; ++i) clients.emplace_back(client(statements));
  }

  const std::string program = unpacked("mariadb-client-core", "mariadb");
  const MariaDb server;
  std::deque<Child> clients;
};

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

TEST_CASE_FIXTURE(Shop, "MariaDB raises nothing, idle or under load") {
  const pid_t pid = server.process.pid();
  CHECK_HAS(opening_with({" idle: "}, pid), "Findings\n  none");
  check_no_finding(pid);

  start_clients(8, endless_work);
  const auto transactions = [&] { return std::stol(run(client("SELECT SUM(sold) FROM shop.stock")).out); };
  // The scans say something only if some caught a thread at a lock, which takes longer on a busy machine.
  CHECK(eventually([&] { return check_no_finding_under_load(pid, transactions) > 0; }));
}

TEST_CASE_FIXTURE(Shop, "MariaDB's connections that wait for a row are in the summary") {
  start_clients(
      1,
      "START TRANSACTION // UPDATE shop.stock SET sold = 1 WHERE id = 1 // SELECT 'held' // DO SLEEP(100)");
  REQUIRE(clients.front().read_line() == "held");
  start_clients(20, "SET innodb_lock_wait_timeout = 100 // UPDATE shop.stock SET sold = 2 WHERE id = 1");
  opening_with({"\n  20 threads", "mysql_update"}, server.process.pid());
}

TEST_CASE_FIXTURE(Shop, "a hiccup of 3 s in MariaDB is named a minute later") {
  const pid_t pid = server.process.pid();
  const auto connect = [&]() -> Child& {
    Words command = client("");
    command.pop_back();
    return clients.emplace_back(command);
  };
  Child& holder = connect();
  holder.write_line("START TRANSACTION // UPDATE shop.stock SET sold = 1 WHERE id = 1 // SELECT 'held' //");
  REQUIRE(holder.read_line() == "held");
  std::vector<Child*> waiters;
  for (int i = 0; i < 8; ++i) {
    waiters.push_back(&connect());
    waiters.back()->write_line("SET innodb_lock_wait_timeout = 100 // SELECT 'ready' //");
    REQUIRE(waiters.back()->read_line() == "ready");
  }
  SteppedWatch watch(pid);
  watch.pass(10);

  for (Child* waiter : waiters)
    waiter->write_line("UPDATE shop.stock SET sold = 2 WHERE id = 1 // SELECT 'done' //");
  opening_with({"\n  8 threads (mariadbd) have been in a timed condition wait", "mysql_update"}, pid);
  watch.pass(3);
  CHECK_HAS(render::dump(watch.process.take_dump({}), render::Format::text),
            ", where there are usually none");
  holder.write_line("COMMIT //");
  for (Child* waiter : waiters) REQUIRE(waiter->read_line() == "done");
  watch.pass(60);

  const std::string text = watch.text();
  MESSAGE(text);
  CHECK_HAS(text,
            "(UTC)\n  16:00:10 to 16:00:13: 8 threads (mariadbd) were in a timed condition wait under ");
  CHECK_HAS(watch.read().episodes.at(0).summary, "mysql_update");
}

TEST_CASE("the workers of MariaDB's pool are in the summary when they all sleep") {
  Shop shop("pool-of-threads");
  shop.start_clients(10, "SELECT SLEEP(100)");
  // The pool's fourth thread may stay behind to listen.
  const auto workers_sleep = [&] {
    const std::string opening = opening_with({"Item_func_sleep"}, shop.server.process.pid());
    return has(opening, "Summary\n  3 threads") || has(opening, "Summary\n  4 threads");
  };
  CHECK(eventually(workers_sleep));
}

struct Redis {
  Redis() {
    REQUIRE_MESSAGE(eventually([&] { return run(client({"PING"})).out == "PONG\n"; }), server.errors());
  }

  Words client(const Words& command) const { return Words{program, "-s", socket} + command; }

  const ScratchFolder folder;
  const std::string socket = folder.path() / "socket";
  const std::string program = unpacked("redis-tools", "redis-cli");
  const Child server{{unpacked("redis-server", "redis-server"), "--port", "0", "--unixsocket", socket,
                      "--dir", folder.path(), "--save", "", "--enable-debug-command", "yes"}};
};

TEST_CASE_FIXTURE(Redis, "Redis raises nothing, idle or under load") {
  CHECK_HAS(opening_with({"1 thread is idle: redis-server"}, server.pid()), "Findings\n  none");
  check_no_finding(server.pid());
  const Child load(Words{"sh", "-c", R"(exec "$@" >/dev/null)", "sh"} +
                   client({"-r", "100000000", "-i", "0.0002", "INCR", "sold"}));
  check_no_finding_under_load(server.pid(), [&] {
    return std::atol(run(client({"GET", "sold"})).out.c_str());
  });
}

TEST_CASE_FIXTURE(Redis, "what holds up Redis's main thread is in the summary") {
  SUBCASE("a command that sleeps") {
    const Child sleeper(client({"DEBUG", "SLEEP", "100"}));
    opening_with({"\n  redis-server (", "debugCommand"}, server.pid());
    const Child waiting(client({"PING"}));
    opening_with({"exhaustion: 1 client of " + socket, "is in a sleep under debugCommand"}, server.pid(),
                 {"--exhausted.after", "1s"});
  }
  SUBCASE("a script that never ends") {
    const Child script(client({"EVAL", "while true do end", "0"}));
    opening_with({"Summary\n  redis-server (", " a CPU", "lua"}, server.pid());
  }
}

struct Nginx {
  explicit Nginx(const char* access_log) {
    std::ofstream(folder.path() / "nginx.conf")
        << "daemon off; master_process off; pid pid; events {}\n"
           "http { client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; "
           "scgi_temp_path t;\n"
           "  access_log "
        << access_log << "; server { listen unix:" << socket << "; return 204; } }\n";
    // It holds the FIFO open, and never reads.
    REQUIRE(::mkfifo(fifo.c_str(), 0600) == 0);
    reader.reset(::open(fifo.c_str(), O_RDWR | O_CLOEXEC));
    server.emplace(
        Words{unpacked("nginx", "nginx"), "-p", folder.path(), "-c", "nginx.conf", "-e", "stderr"});
    REQUIRE_MESSAGE(eventually([&] { return std::filesystem::exists(socket); }), server->errors());
  }

  Words requests() const {
    return {"curl", "--disable",     "--silent", "--noproxy",
            "*",    "--unix-socket", socket,     "http://localhost/[1-10000000]"};
  }

  const ScratchFolder folder;
  const std::string socket = folder.path() / "socket";
  const std::string fifo = folder.path() / "unread.log";
  base::Descriptor reader;
  std::optional<Child> server;
};

TEST_CASE("nginx raises nothing, idle or under load") {
  const Nginx nginx("access.log");
  const pid_t pid = nginx.server->pid();
  CHECK_HAS(opening_with({"thread is idle"}, pid), "Findings\n  none");
  check_no_finding(pid);
  const Child load(nginx.requests());
  check_no_finding_under_load(
      pid, [&] { return static_cast<long>(std::filesystem::file_size(nginx.folder.path() / "access.log")); });
}

TEST_CASE("nginx whose access log nobody reads is blocked writing that path") {
  const Nginx nginx("unread.log");
  const Child load(nginx.requests());
  opening_with({"stall: nginx (", "room to write to " + nginx.fifo}, nginx.server->pid(), soon);
}

struct Postgres {
  Postgres() {
    const Outcome made = run(tool("initdb") + Words{"--pgdata", data, "--no-sync", "--username=shop",
                                                    "--auth=trust", "--no-locale"});
    REQUIRE_MESSAGE(made.status == 0, made.err);
    server.emplace(tool("postgres") +
                   Words{"-D", data, "-k", folder.path(), "-h", "", "-F", "-c", "autovacuum_naptime=1d"});
    REQUIRE_MESSAGE(
        eventually([&] { return run(client({"CREATE TABLE stock AS SELECT 0 AS sold"})).status == 0; }),
        server->errors());
  }

  /// So that it takes its children and its shared memory with it.
  ~Postgres() {
    ::kill(server->pid(), SIGQUIT);
    server->finish();
  }

  /// It refuses to run as root, so in a namespace of its own it is somebody else.
  static Words tool(const std::string& name) {
    static const std::string root =
        (unpacked("postgresql", ""), unpacked("postgresql-client", ""), servers + "/root");
    const std::filesystem::directory_iterator version(root + "/usr/lib/postgresql");
    const Words command{"env", "LD_LIBRARY_PATH=" + root + "/usr/lib/x86_64-linux-gnu",
                        version->path() / "bin" / name};
    return ::geteuid() == 0 ? Words{"unshare", "--map-user=65534"} + command : command;
  }

  Words client(const Words& statements) const {
    Words command = tool("psql") + Words{"-XAtq", "-h", folder.path(), "-U", "shop", "postgres"};
    for (const std::string& statement : statements) command = command + Words{"-c", statement};
    return command;
  }

  const ScratchFolder folder;
  const std::string data = folder.path() / "data";
  std::optional<Child> server;
  std::deque<Child> clients;
};

TEST_CASE_FIXTURE(Postgres, "PostgreSQL raises nothing, idle or under load") {
  const auto backends = [&] {
    return proc::TaskFolder(server->pid()).children(server->pid()).value().size();
  };
  REQUIRE(eventually([&] { return backends() == 5; }));
  CHECK_HAS(opening_with({"idle"}, server->pid(), {"--children"}), "Findings\n  none");
  check_no_finding(server->pid());
  const auto sold = [&] { return std::stol(run(client({"SELECT sold FROM stock"})).out); };
  for (int i = 0; i < 4; ++i) {
    clients.emplace_back(
        client({"DO $$ BEGIN LOOP UPDATE stock SET sold = sold + 1; COMMIT; PERFORM pg_sleep(0.002); END "
                "LOOP; END $$"}));
  }
  // The backends of those who asked before must have ended, and those of the load have begun.
  REQUIRE(eventually([&] {
    return run(client({"SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'DO%'"})).out == "4\n";
  }));
  REQUIRE(eventually([&] { return backends() == 9; }));
  check_no_finding_under_load(server->pid(), sold);
}

TEST_CASE_FIXTURE(Postgres,
                  "PostgreSQL's backends behind a table's lock have one summary, with their titles") {
  clients.emplace_back(client({"BEGIN", "LOCK TABLE stock", "SELECT pg_sleep(100)"}));
  REQUIRE(eventually([&] {
    return run(client({"SELECT count(*) FROM pg_locks WHERE relation = 'stock'::regclass"})).out == "1\n";
  }));
  for (int i = 0; i < 6; ++i) clients.emplace_back(client({"SELECT * FROM stock"}));
  const std::string opening =
      opening_with({"13 processes", "6 processes", "SELECT waiting"}, server->pid(), {"--children"});
  CHECK_HAS(opening, "Findings\n  none");
}

}  // namespace
}  // namespace threadvitals::test
