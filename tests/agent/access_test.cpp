#include <sys/stat.h>
#include <sys/statvfs.h>

#include "public_copy.hpp"
#include "served.hpp"
#include "support/other_users.hpp"

namespace threadvitals::test {

TEST_CASE("a root agent shows a process's code to its user, and to no other") {
  if (!can_switch_users()) return;
  const PublicCopy programs;
  Service service(programs.command(alice, "agent_service"));
  const Served served("serve", {service.id()});
  CHECK(fetch_as(bob, served.url + "/incidents").status == 403);
  service.order("exhaust");
  const std::string incident = served.incident("exhaustion");

  for (const std::string& path :
       Words{"/threaddump", "/threaddump?pool=orders", "/pools", "/incidents", incident, "/", "/page/status",
             "/history", "/debug/fgprof?seconds=1", "/debug/pprof/mutex"}) {
    INFO(path);
    CHECK(fetch_as(alice, served.url + path).status == 200);
    const Reply refused = fetch_as(bob, served.url + path);
    CHECK(refused.status == 403);
    CHECK_HAS(refused.body, "--web.allow-user 61002");
  }
  // Only Alice's two requests had a dump taken.
  CHECK(served.metric("dumps_total", {"trigger=\"request\""}) == 2);

  service.order("deadlock");
  REQUIRE(eventually([&] { return served.get("/health").status == 503; }));
  CHECK(fetch_as(alice, served.url + "/health").body == served.get("/health").body);
  CHECK_FALSE(has(served.get("/health").body, "See /threaddump"));
  const Reply health = fetch_as(bob, served.url + "/health");
  CHECK(health.status == 503);
  CHECK_HAS(health.body, R"("summary":"See /threaddump for the cause")");

  const std::string dump = fetch_as(alice, served.url + "/threaddump?format=json").body;
  const std::string metrics = fetch_as(bob, served.url + "/metrics").body;
  CHECK_HAS(metrics, "pool=\"orders\"");
  for (const std::string& secret : Words{"price cart", "hold_a_worker", "0x", programs.folder.path()}) {
    CHECK_HAS(dump, secret);
    CHECK_FALSE_MESSAGE(has(metrics + health.body, secret), secret);
  }
}

TEST_CASE("with two users' processes, each may ask for their own, and an allowed user for all") {
  if (!can_switch_users()) return;
  const PublicCopy programs;
  std::filesystem::copy(programs.path("agent_service"), programs.path("bobs"));
  const Service first(programs.command(alice, "agent_service"));
  Service second(programs.command(bob, "bobs"));
  const Served served(
      "serve", {first.id(), second.id(), "--web.allow-user", "daemon", "--web.allow-user=61003, 61004"});
  second.order("exhaust");
  const std::string incident = served.incident("exhaustion");
  const auto status = [&](uid_t user, const std::string& path) {
    return fetch_as(user, served.url + path).status;
  };

  const auto daemon_user = static_cast<uid_t>(std::stoul(run({"id", "-u", "daemon"}).out));
  for (const std::string& path : Words{"/threaddump", "/pools", "/incidents"}) {
    INFO(path);
    CHECK(status(alice, path) == 403);
    CHECK(status(alice, path + "?process=bobs") == 403);
    const Reply own = fetch_as(alice, served.url + path + "?process=agent_service");
    CHECK(own.status == 200);
    CHECK_FALSE(has(own.body, "bobs"));
    CHECK_HAS(fetch_as(bob, served.url + path + "?process=bobs").body, "orders");
    CHECK(status(daemon_user, path) == 200);
    CHECK(status(61004, path) == 200);
    CHECK(served.get(path + "?process=neither").status == 404);
  }
  CHECK(status(alice, incident) == 403);
  CHECK(status(bob, incident) == 200);
  CHECK(status(alice, "/threaddump?pool=orders") == 403);
  CHECK(status(bob, "/threaddump?pool=orders") == 200);
  CHECK(status(alice, "/page/status") == 403);
}

TEST_CASE("an incident stays its user's when the process has died and another user's has the name") {
  if (!can_switch_users()) return;
  const PublicCopy programs;
  Service crashing(programs.command(alice, "agent_service"));
  crashing.order("fill");
  const Served before("serve", {crashing.id()});
  REQUIRE(before.comes_to(2, "pool_threads"));
  crashing.write_line("crash");
  const std::string incident = before.incident("unclean_exit");
  CHECK(fetch_as(alice, before.url + incident).status == 200);
  CHECK(fetch_as(bob, before.url + "/incidents").status == 403);
  const auto stored =
      before.folder.path() / "agent_service" / (incident.substr(incident.rfind('/') + 1) + ".json");
  REQUIRE(eventually([&] { return std::filesystem::exists(stored); }));

  const Service successor(programs.command(bob, "agent_service"));
  const Served after("serve", {successor.id(), "--dump.directory", before.folder.path()});
  REQUIRE(after.incident("unclean_exit") == incident);
  CHECK(fetch_as(bob, after.url + "/threaddump").status == 200);
  CHECK(fetch_as(bob, after.url + "/incidents").status == 403);
  CHECK(fetch_as(bob, after.url + incident).status == 403);
  CHECK(fetch_as(alice, after.url + incident).status == 200);

  // Under a name that is not watched, it is served all the same, and does not bar the list to others.
  const Served other("serve",
                     {"--name", "no-such-" + successor.id(), "--dump.directory", before.folder.path()});
  CHECK(other.incident("unclean_exit") == incident);
  CHECK(fetch_as(alice, other.url + incident).status == 200);
  const Reply list = fetch_as(bob, other.url + "/incidents");
  CHECK(list.status == 200);
  CHECK_FALSE(has(list.body, "unclean_exit"));

  // As an earlier release wrote it.
  REQUIRE(run({"sed", "-i", "s/\"ownerId\":61001,//", stored}).status == 0);
  CHECK(fetch_as(alice, after.url + incident).status == 403);
  CHECK(after.get(incident).status == 200);

  std::filesystem::resize_file(stored, 100);
  const Reply damaged = after.get(incident);
  CHECK(damaged.status == 500);
  CHECK_HAS(damaged.body, stored.string() + " is damaged");
}

TEST_CASE("a process that runs a set-id program is no longer shown to the user who started it") {
  if (!can_switch_users()) return;
  const PublicCopy programs;
  const std::string cat = programs.path("cat");
  std::filesystem::copy("/bin/cat", cat);
  struct statvfs file_system {};
  ::statvfs(cat.c_str(), &file_system);
  if (!available((file_system.f_flag & ST_NOSUID) == 0, "the temporary folder is mounted nosuid")) return;
  REQUIRE(::chown(cat.c_str(), bob, bob) == 0);
  SUBCASE("set-user-id") { REQUIRE(::chmod(cat.c_str(), 04755) == 0); }
  SUBCASE("set-group-id, which leaves its user ids alone but makes it not dumpable") {
    REQUIRE(::chmod(cat.c_str(), 02755) == 0);
  }

  Service shell(as_user(alice) + Words{"sh", "-c", R"(echo; read line; echo; exec "$0")", cat});
  const Served served("serve", {shell.id()});
  CHECK(fetch_as(alice, served.url + "/threaddump").status == 200);
  shell.order("go on");
  REQUIRE(shell.order("echoed by cat") == "echoed by cat");
  CHECK(fetch_as(alice, served.url + "/threaddump").status == 403);
  CHECK(fetch_as(alice, served.url + "/pools").status == 403);
  CHECK(fetch_as(alice, served.url + "/history").status == 403);
  CHECK(fetch_as(bob, served.url + "/threaddump").status == 403);
  CHECK(served.get("/threaddump").status == 200);
}

TEST_CASE("nor is one that has capabilities which its user lacks") {
  if (!can_switch_users()) return;
  Service shell(as_user(alice) +
                Words{"--inh-caps=+kill", "--ambient-caps=+kill", "sh", "-c", "echo; read line"});
  const Served served("serve", {shell.id()});
  CHECK(fetch_as(alice, served.url + "/threaddump").status == 403);
  CHECK(served.get("/threaddump").status == 200);
}

TEST_CASE("an agent that is not root answers its own user and root, as kubectl port-forward needs") {
  if (!can_switch_users()) return;
  const PublicCopy programs;
  const Service service;
  const Served served("serve", {service.id()}, programs.command(alice, "threadvitals"));
  CHECK(fetch_as(alice, served.url + "/threaddump").status == 200);
  CHECK(served.get("/threaddump").status == 200);
  CHECK(fetch_as(bob, served.url + "/threaddump").status == 403);
}

}  // namespace threadvitals::test
