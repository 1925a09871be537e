// Unmodified servers whose outage is not a pool behind a listener: event loops, and pools with queues of
// their own.
#include <sys/stat.h>

#include "support/requirement.hpp"
#include "system/server_checks.hpp"
#include "system/web_servers.hpp"

namespace threadvitals::test {
namespace {

/// Says how long the first incident of that kind took, and returns the list of incidents.
std::string await_incident(const Served& served, const std::string& kind) {
  const auto start = std::chrono::steady_clock::now();
  CHECK_MESSAGE(served.comes_to(1, "incidents_total", {"kind=\"" + kind + '"'}), served.agent.errors());
  MESSAGE("the incident came after ",
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), " s");
  std::string incidents;
  CHECK(eventually([&] { return has(incidents = served.get("/incidents").body, kind); }));
  return incidents;
}

std::vector<base::Descriptor> send_many(const ReservedPort& port, const std::string& request, int flags = 0) {
  std::vector<base::Descriptor> clients(20);
  for (base::Descriptor& client : clients) client = send_to(port.text, request, flags);
  return clients;
}

void check_quiet(const ServerProcess& server, const std::function<void()>& request) {
  check_no_finding(server.pid());
  const Load load(4, [&](std::mt19937&) {
    request();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  });
  check_no_finding_under_load(server.pid(), [&] { return load.done(); });
}

TEST_CASE("nginx's thread pool stalls on a mount that hangs") {
  const ScratchFolder folder, point;
  const ReservedPort port;
  std::ofstream(folder.path() / "prices") << std::string(100'000, 'x');
  std::ofstream(folder.path() / "stock") << std::string(100'000, 'x');
  std::optional<ServerProcess> nginx;
  // Killed first, which ends the reads that nothing else can.
  Child mount({built("hanging_mount"), point.path(), folder.path() / "prices", folder.path() / "stock"});
  if (const std::string said = mount.read_line(); !available(said == "mounted", "no FUSE mount: " + said))
    return;
  std::ofstream(folder.path() / "nginx.conf")
      << "daemon off; user root; pid pid; thread_pool default threads=4 max_queue=8; events {}\n"
         "http { client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;\n"
         "  scgi_temp_path t; access_log off; aio threads; open_file_cache max=8 inactive=1h;\n"
         "  open_file_cache_valid 1h; server { listen 127.0.0.1:"
      << port.text << "; root " << point.path() << "; } }\n";
  nginx.emplace(Words{"nsenter", "-m", "-t", std::to_string(mount.pid()), unpacked("nginx", "nginx"), "-p",
                      folder.path(), "-c", "nginx.conf", "-e", "stderr"});
  const auto ask = [&](const std::string& request) { return read_to_end(send_to(port.text, request)); };
  REQUIRE_MESSAGE(eventually([&] { return has(ask(http_request("/prices")), "xxx"); }), nginx->errors());
  // Opened, but not yet read.
  REQUIRE(has(ask("HEAD /stock HTTP/1.0\r\n\r\n"), "200 OK"));
  const Served served("serve", {"--children", nginx->id()});
  check_quiet(*nginx, [&] { ask(http_request("/prices")); });
  CHECK_MESSAGE(served.comes_to(4, "pool_threads", {"pool=\"nginx/"}), served.get("/pools").body);

  mount.write_line("hang");
  mount.read_line();
  const auto clients = send_many(port, http_request("/stock"));
  CHECK_HAS(await_incident(served, "stall"), "stock");
  CHECK_HAS(nginx->errors(), "queue overflow");
  CHECK(served.metric("pool_active_threads", {"pool=\"nginx/"}) == 4);
  opening_with({"stall: ", "threads (nginx)", "pread", point.path() / "stock"}, nginx->pid(), {"--children"});
}

constexpr const char* node_server = R"js(
  const fs = require('fs');
  let next = 0;
  require('http').createServer((request, response) => {
    if (request.url === '/spin') for (;;);
    const file = request.url === '/fifo' ? `${process.argv[2]}/fifo${next++ % 4}` : process.argv[2];
    fs.open(file, (error, descriptor) => fs.close(descriptor, () => response.end()));
  }).listen(process.argv[1], '127.0.0.1');
)js";

struct Node {
  Node() {
    REQUIRE_MESSAGE(eventually([&] { return !ask().empty(); }), server.errors());
  }
  std::string ask() const { return read_to_end(send_to(port.text, http_request("/"))); }

  const ScratchFolder folder;
  const ReservedPort port;
  // V8's pool would otherwise have four threads too, and be taken for libuv's.
  const ServerProcess server{{"node", "--v8-pool-size=2", "-e", node_server, port.text, folder.path()}};
  const Served served{"serve", {server.id()}};
};

TEST_CASE_FIXTURE(Node, "libuv's workers that each open a FIFO are a stall") {
  for (const char* name : {"fifo0", "fifo1", "fifo2", "fifo3"})
    REQUIRE(::mkfifo((folder.path() / name).c_str(), 0600) == 0);
  check_quiet(server, [&] { ask(); });
  REQUIRE_MESSAGE(eventually([&] { return has(served.get("/pools").body, "\"threads\":4"); }),
                  served.get("/pools").body);
  const auto clients = send_many(port, http_request("/fifo"));
  CHECK_HAS(await_incident(served, "stall"), "4 threads");
  opening_with({"4 threads", "open"}, server.pid());
}

TEST_CASE_FIXTURE(Node, "Node's loop that computes is an exhausted pool of one") {
  const std::string loop = ':' + port.text + '"';
  REQUIRE(served.comes_to(0, "pool_active_threads", {loop}));
  const auto clients = send_many(port, http_request("/spin"));
  CHECK_HAS(await_incident(served, "exhaustion"), "on CPU");
  CHECK(served.metric("pool_active_threads", {loop}) == 1);
  CHECK(served.metric("pool_threads", {loop}) == 1);
  opening_with({"exhaustion: ", "clients of port " + port.text, "is on CPU"}, server.pid());
}

TEST_CASE("Redis's loop that sleeps is an exhausted pool of one") {
  const ScratchFolder folder;
  const ReservedPort port;
  const ServerProcess server({unpacked("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port",
                              port.text, "--dir", folder.path(), "--save", "", "--enable-debug-command",
                              "yes"});
  const Served served("serve", {server.id()});
  const std::string loop = "pool=\"redis-server:" + port.text + '"';
  REQUIRE_MESSAGE(served.comes_to(0, "pool_active_threads", {loop}), served.get("/pools").body);
  const base::Descriptor sleeper = send_to(port.text, "DEBUG SLEEP 100\r\n");
  REQUIRE(served.comes_to(1, "pool_active_threads", {loop}));
  const auto clients = send_many(port, "PING\r\n");
  CHECK_HAS(await_incident(served, "exhaustion"), "debugCommand");
  CHECK(served.comes_to(20, "pool_queued_tasks", {loop}));
}

TEST_CASE("memcached at its limit on connections leaves clients waiting") {
  const ReservedPort port;
  const ServerProcess server({unpacked("memcached", "memcached"), "-u", "root", "-l", "127.0.0.1", "-p",
                              port.text, "-c", "48", "-o", "no_maxconns_fast"});
  const auto ask = [&] { return read_to_end(send_to(port.text, "stats\r\nquit\r\n")); };
  REQUIRE_MESSAGE(eventually([&] { return has(ask(), "listen_disabled_num 0"); }), server.errors());
  const Served served("serve", {server.id()});
  check_quiet(server, ask);
  // Its queue may be full too, so these do not wait to be connected.
  std::vector<base::Descriptor> clients(60);
  for (base::Descriptor& client : clients) client = send_to(port.text, "", SOCK_NONBLOCK);
  CHECK_HAS(await_incident(served, "exhaustion"), "48 descriptors");
  opening_with({"exhaustion: ", "of port " + port.text, "all 48 descriptors"}, server.pid());
}

constexpr const char* python_pool = R"py(
import multiprocessing, sys
def price(item):
    while item == 0: pass
with multiprocessing.get_context('fork').Pool(4) as pool:
    print('ready', flush=True)
    for line in sys.stdin: print(len(pool.map(price, range(int(line), 9), 1)), flush=True)
)py";

TEST_CASE("Python's multiprocessing.Pool raises nothing, idle or under load") {
  ServerProcess server({"/usr/bin/python3", "-c", python_pool});
  REQUIRE(server.read_line() == "ready");
  check_no_finding(server.pid());
  const Load load(1, [&](std::mt19937&) {
    server.write_line("1");
    server.read_line();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  });
  check_no_finding_under_load(server.pid(), [&] { return load.done(); });
}

TEST_CASE("a killed worker of Python's multiprocessing.Pool is in the summary") {
  ServerProcess server({"/usr/bin/python3", "-c", python_pool});
  REQUIRE(server.read_line() == "ready");
  const Served served("serve", {"--children", server.id()});
  REQUIRE(served.comes_to(0, "deadlocked_threads"));
  server.write_line("0");
  const std::vector<pid_t> workers = proc::TaskFolder(server.pid()).children(server.pid()).value();
  pid_t busy = 0;
  REQUIRE(eventually([&] {
    for (const pid_t child : workers) {
      double cpu_nanoseconds = 0;
      std::ifstream("/proc/" + std::to_string(child) + "/schedstat") >> cpu_nanoseconds;
      if (cpu_nanoseconds > 2e8) busy = child;
    }
    return busy != 0;
  }));
  kill_unreaped(busy, server.pid(), served);
  CHECK(served.comes_to(1, "pool_worker_deaths_total", {"cause=\"signal\""}));
  CHECK(served.comes_to(1, "pool_worker_replacements_total"));
  const std::string opening = opening_of(served.get("/threaddump").body);
  CHECK_HAS(opening,
            "Worker process " + std::to_string(busy) + " of pool python3/workers was killed by SIGKILL");
  MESSAGE(opening);
}

}  // namespace
}  // namespace threadvitals::test
