#include "targets/host.hpp"

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "observer/base/file.hpp"
#include "observer/render/printable.hpp"
#include "observer/source/live/listeners.hpp"

namespace threadvitals::agent {
namespace {

/// Most processes are commands that have ended by then. The rest have reached their cgroup and their program.
constexpr std::chrono::seconds shortest_member{2};
constexpr std::chrono::seconds longest_between_looks{60};

/// What naming a service takes from its first process.
struct Description {
  ServiceIdentity identity;
  std::string program;
  /// Orders the instances of a program, whichever started first.
  std::string command;
  Traits traits;
};

Description describe_service(pid_t pid, const proc::Stat& stat, const Placement& placement) {
  Description description = unless_blocked([=] {
    return Description{identify(pid, placement), program_name(pid, stat),
                       base::read_file(base::path_of(pid, "cmdline")).value_or("") +
                           base::read_link(base::path_of(pid, "cwd")).value_or(""),
                       traits_of(pid)};
  });
  if (description.program.empty())
    description = {{{.unit = placement.unit}, placement.container_id.empty() ? placement.unit_name : ""},
                   stat.name};
  return description;
}

/// Of an observer that is reading source lines.
bool is_helper(const proc::Stat& stat) { return supervises_helper(stat) || stat.name == "threadvitals-sy"; }

/// A process that does nothing but hold a pod's namespaces.
bool is_sandbox(const Placement& placement, const Description& description) {
  // podman names it after the first 12 digits of the pod's id.
  const std::string& container = description.identity.labels.container;
  return placement.pod_uid.empty() ? container.size() == 18 && container.ends_with("-infra")
                                   : description.program == "pause";
}

}  // namespace

Host::Host(const std::vector<std::string>& excludes, ServiceNames& names) : names_(names) {
  for (const std::string& pattern : excludes) {
    try {
      excludes_.emplace_back(pattern);
    } catch (const std::regex_error& error) {
      throw std::invalid_argument("--exclude: '" + render::printable(pattern) +
                                  "' is not a regular expression: " + error.what());
    }
  }
}

bool Host::is_excluded(const std::string& name) const {
  return !name.empty() &&
         std::ranges::any_of(excludes_, [&](const std::regex& one) { return std::regex_match(name, one); });
}

void Host::leave(const std::string& key, base::Clock::time_point now) {
  const auto service = services_.find(key);
  if (service == services_.end() || --service->second.members > 0) return;
  if (!service->second.name.empty()) names_.release(service->second.name, now);
  services_.erase(service);
}

void Host::remove(pid_t pid, base::Clock::time_point now) {
  if (const auto process = processes_.extract(pid)) leave(process.mapped().key, now);
}

std::vector<Host::Sighting> Host::due_for_a_look(base::Clock::time_point now) {
  const auto pids = base::list_numbers("/proc");
  // Out of descriptors, say: that is no reason to take every process for ended.
  if (!pids) return {};
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    const pid_t pid = entry++->first;
    if (!std::ranges::binary_search(*pids, pid)) remove(pid, now);
  }
  std::vector<Sighting> due;
  const pid_t self = ::getpid();
  for (const pid_t pid : *pids) {
    Process& process =
        processes_.try_emplace(pid, Process{has_looked_ ? now + shortest_member : now}).first->second;
    if (now < process.next_look) continue;
    const auto stat = stat_of(pid);
    if (!stat) continue;
    const std::chrono::seconds age(static_cast<std::int64_t>(proc::age_in_seconds(*stat)));
    process.next_look = now + std::clamp(age / 2, shortest_member, longest_between_looks);
    if (stat->kernel_thread || has_ended(*stat) || pid == self || is_helper(*stat)) {
      leave(std::exchange(process.key, ""), now);
      continue;
    }
    Placement placement = placement_of(pid);
    // Until a container is started, its process is a copy of the runtime, and the kubelet has not named it.
    const bool is_starting = !placement.container_id.empty() && stat->forked && age < longest_between_looks &&
                             placement_of(stat->parent).key() != placement.key();
    if (is_starting && process.key.empty()) continue;
    due.push_back({pid, *stat, placement.key() == enclosing_key_ ? Placement() : std::move(placement)});
  }
  has_looked_ = true;
  sort_oldest_first(due,
                    [](const Sighting& one) { return std::tuple(one.stat.start_ticks, one.stat.parent); });
  return due;
}

bool Host::has_own_listener(pid_t pid, pid_t parent, base::Clock::time_point now) {
  const std::set<std::uint64_t> sockets = live::sockets_of(pid);
  const auto network = sockets.empty() ? nullptr : networks_.of(pid);
  if (!network) return false;
  networks_in_use_.push_back(network);
  const auto reading = network->read(pid, {}, now, false);
  std::optional<std::set<std::uint64_t>> inherited;
  return std::ranges::any_of(reading->listeners, [&](const auto& named) {
    if (!live::has_listener(sockets, named.second)) return false;
    if (!inherited) inherited = live::sockets_of(parent);
    return !live::has_listener(*inherited, named.second);
  });
}

std::string Host::key_of(const Sighting& seen, base::Clock::time_point now) {
  if (!seen.placement.key().empty()) return '/' + seen.placement.key();
  const pid_t parent = seen.stat.parent;
  const auto known = processes_.find(parent);
  if (known != processes_.end() && !known->second.key.empty() && !known->second.key.starts_with('/')) {
    // A server's workers may lead sessions, as PostgreSQL's do, or each listen, with SO_REUSEPORT.
    const bool is_worker = seen.stat.forked && stat_of(parent).value_or(proc::Stat()).name == seen.stat.name;
    if (is_worker || (::getsid(seen.pid) == ::getsid(parent) && !has_own_listener(seen.pid, parent, now)))
      return known->second.key;
  }
  // A script that execs its server becomes another service, with the server's name. But an old process's file
  // has merely been renamed, by an upgrade.
  const std::string own = std::to_string(seen.pid) + ' ' + std::to_string(seen.stat.start_ticks) + ' ';
  const std::string& before = processes_.at(seen.pid).key;
  const bool is_old = proc::age_in_seconds(seen.stat) > 2 * longest_between_looks.count();
  return is_old && before.starts_with(own) ? before : own + executable_of(seen.pid);
}

void Host::name_services(const std::vector<const Sighting*>& firsts, base::Clock::time_point now) {
  struct Newcomer {
    Service* service;
    Description description;
    ServiceNames::Arrival arrival;
    bool is_new = true;
  };
  std::vector<Newcomer> newcomers;
  for (const Sighting* first : firsts) {
    Description description = describe_service(first->pid, first->stat, first->placement);
    const auto& [labels, name] = description.identity;
    ServiceNames::Arrival arrival{.base = name.empty() ? description.program : name,
                                  .traits = std::move(description.traits),
                                  .origin = Target::Origin::host,
                                  .place = name.empty() ? "" : labels.unit + '/' + labels.container};
    Service& service = services_.at(first->key);
    service.identity = labels;
    service.is_left_out =
        is_sandbox(first->placement, description) || is_excluded(arrival.base) || is_excluded(labels.unit);
    if (service.is_left_out) continue;
    const bool is_new = !names_.remembers(arrival);
    newcomers.push_back({&service, std::move(description), std::move(arrival), is_new});
  }
  // Those that had a name take it back first. Then a unit or container goes before a program of its name.
  std::ranges::sort(newcomers, {}, [](const Newcomer& one) {
    return std::tuple_cat(
        std::tuple(one.is_new, one.arrival.place.empty()),
        std::tie(one.arrival.place, one.description.command, one.arrival.traits.surroundings));
  });
  for (Newcomer& one : newcomers) {
    one.service->name = names_.take(std::move(one.arrival), now);
    one.service->is_left_out = is_excluded(one.service->name);
  }
}

std::vector<Host::Member> Host::look(base::Clock::time_point now) {
  std::vector<Sighting> due = due_for_a_look(now);
  std::vector<const Sighting*> firsts;
  for (Sighting& seen : due) {
    seen.key = key_of(seen, now);
    std::string& key = processes_.at(seen.pid).key;
    if (key == seen.key) continue;
    leave(std::exchange(key, seen.key), now);
    if (services_[key].members++ == 0) firsts.push_back(&seen);
  }
  networks_in_use_.clear();
  name_services(firsts, now);

  std::vector<Member> members;
  members.reserve(due.size());
  for (const Sighting& seen : due) {
    const Service& service = services_.at(seen.key);
    members.push_back({{seen.pid, seen.stat.start_ticks, service.is_left_out ? "" : service.name,
                        Target::Origin::host, seen.stat.parent},
                       service.identity});
  }
  return members;
}

}  // namespace threadvitals::agent
