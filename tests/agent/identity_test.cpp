#include "targets/identity.hpp"

#include <fstream>

#include "served.hpp"
#include "targets/service_names.hpp"

namespace threadvitals::test {
namespace {

const std::string container_id = "3f1c" + std::string(60, 'e');
const std::string pod_uid = "0a1b2c3d-1111-2222-3333-444455556666";

/// "unit|name|container|pod", from lines in which ID and UID stand for those.
std::string placement_text(std::string lines) {
  for (const auto& [mark, value] :
       {std::pair<std::string, std::string>("U_ID", "0a1b2c3d_1111_2222_3333_444455556666"),
        {"UID", pod_uid},
        {"ID", container_id}}) {
    for (std::size_t at = 0; (at = lines.find(mark)) != std::string::npos;)
      lines.replace(at, mark.size(), value);
  }
  const agent::Placement found = agent::parse_placement(lines);
  return found.unit + '|' + (found.key() == container_id ? "ID" : found.key()) + '|' +
         (found.pod_uid == pod_uid ? "UID" : found.pod_uid);
}

void put_file(const std::filesystem::path& path, const std::string& text = "") {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path) << text;
}

}  // namespace

TEST_CASE("a cgroup gives the unit, the container and the pod") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"0::/system.slice/nginx.service\n", "nginx.service|nginx|"},
      {"0::/system.slice/systemd-udevd.service/udev", "systemd-udevd.service|systemd-udevd|"},
      {"0::/system.slice/_cpu.service", "cpu.service|cpu|"},
      {"0::/../../../system.slice/ssh.service", "ssh.service|ssh|"},
      {"4:cpu,cpuacct:/\n1:name=systemd:/system.slice/system-redis.slice/redis@1.service\n0::/",
       "redis@1.service|redis@1|"},
      {"0::/user.slice/user-7.slice/user@7.service/app.slice/sync.service", "sync.service|user@7/sync|"},
      {"0::/user.slice/user-7.slice/user@7.service/init.scope", "user@7.service|user@7|"},
      {"0::/user.slice/user-7.slice/user@7.service/app.slice/vte-spawn-1.scope", "||"},
      {"0::/user.slice/user-7.slice/session-3.scope", "||"},
      {"0::/lxc.payload.web/system.slice/cron.service", "cron.service|web/cron|"},
      {"0::/init.scope", "||"},
      {"", "||"},
      {"0::/system.slice/docker-ID.scope", "|ID|"},
      {"0::/system.slice/docker-ID.scope/system.slice/cron.service", "|ID|"},
      {"0::/system.slice/containerd.service\n3:memory:/docker/ID\n", "|ID|"},
      {"5:pids:/kubepods/besteffort/podUID/ID", "|ID|UID"},
      {"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podU_ID.slice/cri-containerd-ID.scope",
       "|ID|UID"},
      {"1:name=systemd:/system.slice/containerd.service/kubepods-podU_ID.slice:cri-containerd:ID", "|ID|UID"},
      {"0::/kubepods.slice/kubepods-podU_ID.slice/crio-ID.scope/container", "|ID|UID"},
      {"0::/kubepods.slice/kubepods-podU_ID.slice/crio-conmon-ID.scope", "|conmon|"},
      {"0::/machine.slice/machine-libpod_pod_ID.slice/libpod-ID.scope/container", "|ID|"},
      {"0::/user.slice/user-7.slice/user@7.service/user.slice/libpod-ID.scope", "|ID|"},
      {"0::/system.slice/web.service/libpod-payload-ID", "web.service|ID|"}};
  for (const auto& one : cases) CHECK_MESSAGE(placement_text(one.first) == one.second, one.first);
}

TEST_CASE("a container is named from the files of the kubelet or of Docker") {
  const ScratchFolder root;
  agent::Placement placement{.container_id = container_id};
  const auto identified = [&] { return agent::identify(::getpid(), placement, root.path()); };
  CHECK(identified().name == "");
  CHECK(identified().labels.container == "3f1ceeeeeeee");

  const std::string config = "containers/" + container_id + "/config.v2.json";
  put_file(root.path() / "var/lib/docker" / config, R"({"Name": "/we)");
  CHECK(identified().name == "");
  put_file(root.path() / "var/lib/docker" / config, R"({"Config": {"Name": "no"}, "Name": "/web"})");
  CHECK(identified().name == "web");
  put_file(root.path() / "etc/docker/daemon.json", R"({"data-root": "/data"})");
  put_file(root.path() / "data" / config, R"({"Name": "/moved"})");
  CHECK(identified().name == "moved");

  placement.pod_uid = pod_uid;
  put_file(root.path() / "var/log/pods" / ("prod_web-7_" + pod_uid) / "app/0.log");
  CHECK(identified().name == "prod/web-7/host_test");
  put_file(root.path() / "var/log/containers" / ("web-7_prod_my-app-" + container_id + ".log"));
  CHECK(identified().name == "prod/web-7/my-app");
}

TEST_CASE("a machine's service that has ended is listed long enough to page only if it crashed") {
  using namespace std::chrono_literals;
  agent::ServiceNames names;
  const base::Clock::time_point start = base::Clock::now();
  for (const char* name : {"job", "stopped", "crashed", "recovered"})
    names.take({.base = name, .origin = agent::Target::Origin::host}, start);
  names.release("job", start + 30s);
  CHECK(names.expire(start + 30s) == Words{"job"});

  names.note_crash("recovered", start + 1min);
  names.note_crash("crashed", start + 1h);
  for (const char* name : {"stopped", "crashed", "recovered"}) names.release(name, start + 1h);
  CHECK(names.expire(start + 1h + 5min) == Words{"recovered", "stopped"});
  CHECK(names.expire(start + 1h + 59min).empty());
  CHECK(names.expire(start + 2h) == Words{"crashed"});
}

TEST_CASE(
    "a unit and a program of one name never take each other's, and a damaged memory costs only its line") {
  const base::Clock::time_point now = base::Clock::now();
  const agent::ServiceNames::Arrival program{.base = "redis", .origin = agent::Target::Origin::host};
  agent::ServiceNames::Arrival unit = program;
  unit.place = "redis.service";
  agent::ServiceNames first;
  CHECK(first.take(program, now) == "redis");
  CHECK(first.take(unit, now) == "redis-2");

  agent::ServiceNames second;
  second.recall("[\"redis\", 7\n{}\n" + first.take_memory().value_or(""));
  CHECK(second.take(unit, now) == "redis-2");
  CHECK(second.take(program, now) == "redis");
}

}  // namespace threadvitals::test
