#include "targets/identity.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <vector>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "targets/process.hpp"

namespace threadvitals::agent {
namespace {

constexpr std::size_t container_id_length = 64;

bool remove_suffix(std::string_view& text, std::string_view suffix) {
  const bool has_it = text.ends_with(suffix);
  if (has_it) text.remove_suffix(suffix.size());
  return has_it;
}

/// From "ID", "docker-ID.scope", "libpod-payload-ID" or "kubepods-podUID.slice:cri-containerd:ID".
std::string_view container_id_in(std::string_view folder) {
  remove_suffix(folder, ".scope");
  folder.remove_prefix(folder.find_last_of("-:") + 1);
  const bool is_hex = folder.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return is_hex && folder.size() == container_id_length ? folder : "";
}

/// From "podUID" or "kubepods-burstable-podUID.slice", where its dashes are underscores. A static pod has a
/// hash of 32 digits.
std::string pod_uid_in(std::string_view folder) {
  folder = folder.substr(0, folder.find(".slice"));
  const std::size_t mark = folder.rfind("pod");
  std::string uid(mark != std::string_view::npos ? folder.substr(mark + 3) : "");
  std::ranges::replace(uid, '_', '-');
  const bool is_uid = uid.find_first_not_of("0123456789abcdef-") == std::string::npos;
  return is_uid && (uid.size() == 36 || uid.size() == 32) ? uid : "";
}

Placement placement_in(std::string_view path) {
  constexpr std::string_view lxc = "lxc.payload.";
  Placement placement;
  const auto enter = [&](std::string_view name) {
    placement.unit_name.append(placement.unit_name.empty() ? "" : "/").append(name);
  };
  while (!path.empty()) {
    std::string_view folder = base::take_until(path, '/');
    // systemd escapes a name that could be one of the kernel's files.
    if (folder.starts_with('_')) folder.remove_prefix(1);
    if (std::string uid = pod_uid_in(folder); !uid.empty()) placement.pod_uid = std::move(uid);
    if (const std::string_view id = container_id_in(folder); !id.empty()) {
      // podman and CRI-O keep a monitor beside each container. Together those are one service.
      if (folder.find("-conmon-") != std::string_view::npos) return {.unit_name = "conmon"};
      placement.container_id = id;
    } else if (!placement.container_id.empty()) {
      continue;
    } else if (std::string_view name = folder; remove_suffix(name, ".service")) {
      placement.unit = folder;
      enter(name);
    } else if (folder.starts_with(lxc)) {
      enter(folder.substr(lxc.size()));
    } else if (folder.ends_with(".scope") && folder != "init.scope") {
      // A login or a terminal, in which anything may run.
      placement = {};
    }
  }
  // The runtime's unit, or a user's manager, is not the container's own.
  if (!placement.pod_uid.empty() || (!placement.container_id.empty() && placement.unit.starts_with("user@")))
    placement.unit.clear();
  return placement;
}

/// The name of the first entry of a folder that has this ending, without it.
std::string entry_before(const std::string& folder, const std::string& ending) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (std::string_view stem = name; remove_suffix(stem, ending)) return std::string(stem);
  }
  return {};
}

/// The kubelet names its logs after the pod and the container, whatever the runtime.
void read_kubelet_names(pid_t pid, const Placement& placement, const std::string& root,
                        model::Identity& labels) {
  const std::string link = entry_before(root + "/var/log/containers", '-' + placement.container_id + ".log");
  std::string_view rest = link;
  labels.pod = base::take_until(rest, '_');
  labels.pod_namespace = base::take_until(rest, '_');
  labels.container = rest;
  if (!link.empty() || placement.pod_uid.empty()) return;

  const std::string folder = entry_before(root + "/var/log/pods", '_' + placement.pod_uid);
  rest = folder;
  labels.pod_namespace = base::take_until(rest, '_');
  labels.pod = rest;
  // Each container has its termination log mounted from a folder of its name.
  const std::string mounts = base::read_file(base::path_of(pid, "mountinfo")).value_or("");
  const std::string mark = "/pods/" + placement.pod_uid + "/containers/";
  if (const std::size_t at = mounts.find(mark); at != std::string::npos) {
    rest = std::string_view(mounts).substr(at + mark.size());
    labels.container = base::take_until(rest, '/');
  }
}

std::string json_member(const std::string& file, const char* key) {
  const auto document = nlohmann::json::parse(base::read_file(file).value_or(""), nullptr, false);
  return document.contains(key) && document[key].is_string() ? document[key].get<std::string>() : "";
}

std::string docker_name(const std::string& id, const std::string& root) {
  const std::string moved = json_member(root + "/etc/docker/daemon.json", "data-root");
  const std::string data = root + (moved.empty() ? "/var/lib/docker" : moved);
  const std::string name = json_member(data + "/containers/" + id + "/config.v2.json", "Name");
  return name.substr(name.starts_with('/') ? 1 : 0);
}

/// A container's processes descend from its conmon, which has "-c ID" and "-n NAME" among its arguments.
std::string podman_name(pid_t pid, const std::string& id) {
  using namespace std::string_literals;
  auto stat = stat_of(pid);
  for (int depth = 0; stat && stat->name != "conmon" && depth < 64; ++depth)
    stat = stat_of(pid = stat->parent);
  const std::string words = stat ? base::read_file(base::path_of(pid, "cmdline")).value_or("") : "";
  const std::size_t at = words.find("\0-n\0"s);
  if (at == std::string::npos || words.find("\0-c\0"s + id) == std::string::npos) return {};
  std::string_view rest = std::string_view(words).substr(at + 4);
  return std::string(base::take_until(rest, '\0'));
}

}  // namespace

Placement parse_placement(std::string_view cgroups) {
  Placement of_systemd;
  while (!cgroups.empty()) {
    std::string_view path = base::take_until(cgroups, '\n');
    base::take_until(path, ':');
    const std::string_view controllers = base::take_until(path, ':');
    Placement placement = placement_in(path);
    // Under v1 a runtime may leave its containers in its own unit, in the hierarchies that it does not use.
    if (!placement.container_id.empty()) return placement;
    if (of_systemd.key().empty() && (controllers.empty() || controllers == "name=systemd"))
      of_systemd = std::move(placement);
  }
  return of_systemd;
}

Placement placement_of(pid_t pid) {
  return parse_placement(base::read_record(base::path_of(pid, "cgroup")).value_or(""));
}

ServiceIdentity identify(pid_t pid, const Placement& placement, std::string root) {
  const std::string& id = placement.container_id;
  model::Identity labels{.unit = placement.unit};
  if (id.empty()) return {labels, placement.unit_name};

  // So an agent in a container needs no volume of the machine's.
  if (root.empty() && ::access("/proc/1/root/", X_OK) == 0) root = "/proc/1/root";
  read_kubelet_names(pid, placement, root, labels);
  if (!labels.pod.empty()) {
    const std::string last =
        labels.container.empty() ? program_name(pid, stat_of(pid).value_or(proc::Stat())) : labels.container;
    return {labels, labels.pod_namespace + '/' + labels.pod + '/' + last};
  }
  if (labels.container.empty()) labels.container = docker_name(id, root);
  if (labels.container.empty()) labels.container = podman_name(pid, id);
  const std::string name = labels.container;
  if (name.empty()) labels.container = id.substr(0, 12);
  return {labels, name};
}

}  // namespace threadvitals::agent
