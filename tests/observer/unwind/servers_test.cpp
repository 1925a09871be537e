#include "observer/servers.hpp"

#include <fstream>

namespace threadvitals::test {
namespace {

/// A server's timers wake its threads, so ours and eu-stack's may show different moments. Each thread must
/// agree in some round, and be complete or have ended at an `alloca` in every one.
void check_against_eu_stack(const Child& server, const std::filesystem::path& socket, std::size_t threads) {
  const pid_t pid = server.pid();
  REQUIRE_MESSAGE(
      eventually([&] { return exists(socket) && threads_of(pid).size() >= threads && is_settled(pid); }),
      server.errors());
  snapshot::Snapshotter snapshotter({.pid = pid});
  std::map<int, bool> agreed;
  std::vector<model::Thread> disputed;
  for (int round = 0; round == 0 || (round < 10 && !disputed.empty()); ++round) {
    const model::Snapshot snapshot = snapshotter.take(patient(), {});
    auto theirs = eu_stack(pid);
    disputed.clear();
    for (const model::Thread& thread : snapshot.threads) {
      if (!thread.wait) continue;
      INFO(stack_text(thread));
      CHECK((thread.stack_complete || holds(thread.stack_problem, "alloca")));
      agreed[thread.id] |= agrees(thread, theirs[thread.id]);
      if (!agreed[thread.id]) disputed.push_back(thread);
    }
  }
  CHECK(agreed.size() >= threads);
  for (const model::Thread& thread : disputed) FAIL_CHECK(stack_text(thread));
}

TEST_CASE("memcached's stacks equal eu-stack's") {
  const ScratchFolder folder;
  const auto socket = folder.path() / "socket";
  const Child server({unpacked("memcached", "memcached"), "-u", "root", "-s", socket, "-t", "4"});
  check_against_eu_stack(server, socket, 8);
}

TEST_CASE("nginx's stacks equal eu-stack's") {
  const ScratchFolder folder;
  const auto socket = folder.path() / "socket";
  std::ofstream(folder.path() / "nginx.conf")
      << "daemon off; master_process off; pid pid; thread_pool files threads=4; events {}\n"
         "http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;\n"
         "  uwsgi_temp_path t; scgi_temp_path t; server { listen unix:"
      << socket.string() << "; } }\n";
  const Child server({unpacked("nginx", "nginx"), "-p", folder.path(), "-c", "nginx.conf", "-e", "stderr"});
  check_against_eu_stack(server, socket, 5);
}

TEST_CASE("MariaDB's stacks equal eu-stack's") {
  const MariaDb server;
  check_against_eu_stack(server.process, server.socket, 5);
}

}  // namespace
}  // namespace threadvitals::test
