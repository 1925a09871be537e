// Which systemd unit or container a process is in, from files alone: no runtime or API server is asked.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "observer/model/process_status.hpp"

namespace threadvitals::agent {

/// What a process's cgroup says. All is empty outside any service and container.
struct Placement {
  /// "redis@6379.service".
  std::string unit;
  /// The same without its suffix, after the units and the machine around it: "user@1000/pipewire".
  std::string unit_name;
  std::string container_id;
  std::string pod_uid;

  /// Equal for the processes of one service.
  const std::string& key() const { return container_id.empty() ? unit_name : container_id; }
};

/// Takes the text of /proc/PID/cgroup, v1 or v2.
Placement parse_placement(std::string_view cgroups);
Placement placement_of(pid_t pid);

struct ServiceIdentity {
  model::Identity labels;
  /// "redis@6379", "web" or "NAMESPACE/POD/CONTAINER"; empty if only its program can name it.
  std::string name;
};

/// `root` is the machine's root folder; by default that of process 1. This reads other processes' memory, and
/// files of any mount, so it may block.
ServiceIdentity identify(pid_t pid, const Placement& placement, std::string root = "");

}  // namespace threadvitals::agent
