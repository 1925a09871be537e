// Debian's web servers, unmodified, in front of a backend. Each has its own count of its busy workers.
#pragma once

#include <poll.h>

#include <fstream>
#include <regex>

#include "agent/served.hpp"
#include "observer/servers.hpp"
#include "system/traffic.hpp"

namespace threadvitals::test {

/// A server that is killed with all its workers.
class ServerProcess : public Child {
 public:
  explicit ServerProcess(const Words& command, const Words& environment = {})
      : Child(Words{"setsid"} + command, environment) {}
  ~ServerProcess() { ::kill(-pid(), SIGKILL); }

  std::string id() const { return std::to_string(pid()); }
};

inline std::string http_request(const std::string& path) { return "GET " + path + " HTTP/1.0\r\n\r\n"; }

class WebServer {
 public:
  WebServer() = default;
  WebServer(const WebServer&) = delete;
  WebServer& operator=(const WebServer&) = delete;
  virtual ~WebServer() = default;

  virtual std::string request(const std::string& path) const { return http_request(path); }
  /// By default the backend's count.
  virtual int busy_workers() { return backend.in_progress(); }

  base::Descriptor send(const std::string& path) const { return send_to(port.text, request(path)); }
  std::string ask(const std::string& path) const { return read_to_end(send(path)); }

  const ScratchFolder folder;
  const ReservedPort port;
  Backend backend;
  std::optional<ServerProcess> process;
  /// The name that the pool of its workers should be given, and their number.
  std::string pool;
  int workers = 4;
  /// How many of those a client may be unable to reach.
  int out_of_reach = 0;

 protected:
  void start(const Words& command, const Words& environment = {}) {
    std::filesystem::permissions(folder.path(), std::filesystem::perms::all);
    process.emplace(command, environment + Words{"BACKEND_PORT=" + backend.port()});
    REQUIRE_MESSAGE(eventually([&] { return !ask("/0").empty(); }), process->errors());
  }

  static int number_after(const std::string& label, const std::string& text) {
    std::smatch match;
    REQUIRE_MESSAGE(std::regex_search(text, match, std::regex(label + R"(\s*(\d+))")), text);
    return std::stoi(match[1]);
  }

  const std::string sources = THREADVITALS_SOURCE_DIR "/tests/system/targets/servers/";
};

/// The event MPM, with eight workers.
struct Apache : WebServer {
  explicit Apache(int processes = 1) {
    const std::string program = unpacked("apache2-bin", "apache2");
    const std::string file = folder.path() / "apache.conf";
    std::ofstream config(file);
    for (const char* module : {"mpm_event", "authz_core", "status", "proxy", "proxy_http"})
      config << "LoadModule " << module << "_module " << servers << "/root/usr/lib/apache2/modules/mod_"
             << module << ".so\n";
    config << "ServerName localhost\nServerRoot " << folder.path() << "\nPidFile pid\nErrorLog log\n"
           << "User #65534\nGroup #65534\nListen 127.0.0.1:" << port.text << "\nTimeout 600\n"
           << "StartServers " << processes << "\nServerLimit " << processes << "\nThreadsPerChild "
           << 8 / processes << "\nMaxRequestWorkers 8\nMinSpareThreads 8\n"
           << "MaxSpareThreads 16\nProxyPass /status !\nProxyPass / http://127.0.0.1:" << backend.port()
           << "/\n<Location /status>\nSetHandler server-status\n</Location>\n"
           << std::flush;
    pool = "apache2/ap_queue_pop_something";
    workers = 8;
    start({program, "-DFOREGROUND", "-f", file});
  }

  /// It takes a worker to ask, so with none free only the backend can tell.
  int busy_workers() override {
    base::Descriptor client;
    // A process whose workers are all busy may take the question, and leave it waiting.
    REQUIRE(eventually([&] {
      if (backend.in_progress() == workers) return client.reset(), true;
      client = send("/status?auto");
      const linger reset{.l_onoff = 1, .l_linger = 0};
      ::setsockopt(client.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
      pollfd answer{client.get(), POLLIN, 0};
      return ::poll(&answer, 1, 500) > 0;
    }));
    return client ? number_after("BusyWorkers:", read_to_end(client)) - 1 : workers;
  }
};

/// A process sets a worker aside before it accepts. If that was its last and the other wins the client, it
/// stops listening until a request of its own ends. One more worker is needed to ask for the status.
struct TwoApaches : Apache {
  TwoApaches() : Apache(2) { out_of_reach = 2; }
};

/// It has a second pool, which gets no requests.
struct PhpFpm : WebServer {
  PhpFpm() {
    unpacked("php-fpm", "");
    std::string program;
    for (const auto& entry : std::filesystem::directory_iterator(servers + "/bin")) {
      if (entry.path().filename().string().starts_with("php-fpm")) program = entry.path();
    }
    const std::string file = folder.path() / "fpm.conf";
    std::ofstream(file) << "[global]\nerror_log = " << folder.path() / "log"
                        << "\n[shop]\npm = static\npm.max_children = 4\nclear_env = no\nlisten = 127.0.0.1:"
                        << port.text
                        << "\npm.status_path = /status\npm.status_listen = 127.0.0.1:" << status_port.text
                        << "\n[admin]\npm = static\npm.max_children = 2\nlisten = "
                        << folder.path() / "admin.sock" << '\n';
    std::filesystem::copy_file(sources + "orders.php", folder.path() / "orders.php");
    name = std::filesystem::path(program).filename();
    pool = name + ':' + port.text;
    start({program, "--nodaemonize", "--allow-to-run-as-root", "-n", "--fpm-config", file});
  }

  /// In FastCGI's records, whose lengths here all fit in a byte.
  std::string request(const std::string& path) const override {
    const auto record = [](char type, const std::string& body) {
      return std::string{1, type, 0, 1, 0, static_cast<char>(body.size()), 0, 0} + body;
    };
    const auto parameter = [&](const std::string& key, const std::string& value) {
      return record(
          4, std::string{static_cast<char>(key.size()), static_cast<char>(value.size())} + key + value);
    };
    const std::string parameters = parameter("REQUEST_METHOD", "GET") + parameter("SCRIPT_NAME", path) +
                                   parameter("SCRIPT_FILENAME", folder.path() / "orders.php") +
                                   parameter("REQUEST_URI", path);
    return record(1, {0, 1, 0, 0, 0, 0, 0, 0}) + parameters + record(4, "") + record(5, "");
  }

  int busy_workers() override {
    return number_after("\nactive processes:", read_to_end(send_to(status_port.text, request("/status"))));
  }

  const ReservedPort status_port;
  std::string name;
};

struct Gunicorn : WebServer {
  explicit Gunicorn(const Words& options = {"--workers=4"}) {
    for (const char* package : {"python3-gunicorn", "python3-packaging", "python3-pkg-resources"})
      unpacked(package, "");
    pool = "python3:" + port.text;
    start(Words{"/usr/bin/python3", "-B", "-m", "gunicorn", "--timeout=600", "--bind=127.0.0.1:" + port.text,
                "--chdir", sources, "orders"} +
              options,
          {"PYTHONPATH=" + servers + "/root/usr/lib/python3/dist-packages"});
  }
};

struct ThreadedGunicorn : Gunicorn {
  ThreadedGunicorn() : Gunicorn({"--threads=4"}) { pool = "ThreadPoolExecutor-0"; }
};

/// The JDK's HTTP server, on its ThreadPoolExecutor.
struct Jdk : WebServer {
  Jdk() {
    pool = "pool-1-thread";
    start({"java", "-XX:-UsePerfData", sources + "Orders.java", port.text, backend.port(), "4"});
  }

  int busy_workers() override {
    process->write_line("");
    return std::stoi(process->read_line());
  }
};

}  // namespace threadvitals::test
