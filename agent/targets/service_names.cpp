#include "targets/service_names.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <string_view>

#include "observer/base/file.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::agent {
namespace {

/// A shorter run is a command that shares the service's name, such as `nginx -s reload`.
constexpr std::chrono::minutes shortest_instance{1};
/// A name that does not last keeps its series for a few scrapes.
constexpr std::chrono::minutes absent_grace{5};
constexpr std::size_t most_absent = 64;

/// Its arguments, environment, folder and cgroup. They are split finely, because a server may rewrite
/// `--port 6379` as `*:6379` at any moment.
std::vector<std::uint32_t> traits_of(pid_t pid) {
  std::vector<std::uint32_t> traits;
  const auto add = [&](std::string_view text, std::string_view separators) {
    while (!text.empty()) {
      const std::string_view word = text.substr(0, text.find_first_of(separators));
      if (!word.empty()) traits.push_back(static_cast<std::uint32_t>(std::hash<std::string_view>()(word)));
      text.remove_prefix(std::min(word.size() + 1, text.size()));
    }
  };
  using namespace std::string_view_literals;
  add(base::read_file(base::path_of(pid, "cmdline")).value_or(""), "\0 :="sv);
  add(base::read_file(base::path_of(pid, "environ")).value_or(""), "\0"sv);
  add(base::read_file(base::path_of(pid, "cgroup")).value_or(""), "\n");
  add(base::read_link(base::path_of(pid, "cwd")).value_or(""), "");
  std::ranges::sort(traits);
  traits.shrink_to_fit();
  return traits;
}

std::size_t differences(const std::vector<std::uint32_t>& a, const std::vector<std::uint32_t>& b) {
  std::vector<std::uint32_t> unshared;
  std::ranges::set_symmetric_difference(a, b, std::back_inserter(unshared));
  return unshared.size();
}

std::string usable(const std::string& name) { return name.empty() ? "process" : render::valid_utf8(name); }

}  // namespace

std::string ServiceNames::unused_name(const std::string& base) const {
  std::string name = base;
  for (int number = 2; instances_.contains(name); ++number) name = base + '-' + std::to_string(number);
  return name;
}

void ServiceNames::expect(const std::string& name) {
  instances_.try_emplace(usable(name), Instance{.base = usable(name), .lasts = true});
}

std::string ServiceNames::expect_pid_file(std::size_t file, const std::string& stem) {
  std::string name = unused_name(usable(stem));
  instances_[name] = {.pid_files = {file}, .lasts = true};
  return name;
}

std::string ServiceNames::of_pid_file(std::size_t file) const {
  for (const auto& [name, instance] : instances_) {
    if (std::ranges::count(instance.pid_files, file) > 0) return name;
  }
  return {};
}

void ServiceNames::bind_pid_file(std::size_t file, const std::string& name) {
  for (auto& [other, instance] : instances_) std::erase(instance.pid_files, file);
  if (name.empty()) return;
  instances_.at(name).pid_files.push_back(file);
  instances_.at(name).lasts = true;
}

std::string ServiceNames::best_name(const Instance& arrived, const Arrival& arrival) const {
  if (arrival.pid_file) {
    if (std::string own = of_pid_file(*arrival.pid_file); !own.empty()) return own;
  }
  std::optional<std::pair<std::size_t, std::string>> best;
  for (const auto& [name, instance] : instances_) {
    if (instance.runs || instance.base != arrived.base || instance.is_worker != arrived.is_worker ||
        (arrival.pid_file && !instance.pid_files.empty())) {
      continue;
    }
    const std::size_t distance = differences(instance.traits, arrived.traits);
    if (!best || distance < best->first) best = {distance, name};
  }
  return best ? best->second : unused_name(arrived.base);
}

std::string ServiceNames::take(const Target& target, Arrival arrival, base::Clock::time_point now) {
  const bool is_named = target.origin == Target::Origin::name && !arrival.is_worker;
  Instance arrived{.base = usable(target.name),
                   .traits = traits_of(target.pid),
                   .runs = true,
                   .is_worker = arrival.is_worker,
                   .lasts = target.origin == Target::Origin::given || (is_named && arrival.was_there),
                   .may_last = is_named,
                   .since = now};
  std::string name = best_name(arrived, arrival);
  Instance& instance = instances_[name];
  arrived.lasts = arrived.lasts || instance.lasts;
  arrived.pid_files = std::move(instance.pid_files);
  instance = std::move(arrived);
  if (arrival.pid_file) bind_pid_file(*arrival.pid_file, name);
  return name;
}

void ServiceNames::release(const std::string& name, base::Clock::time_point now) {
  Instance& instance = instances_.at(name);
  instance.runs = false;
  instance.lasts = instance.lasts || (instance.may_last && now - instance.since >= shortest_instance);
  instance.since = now;
}

std::vector<std::string> ServiceNames::expire(base::Clock::time_point now) {
  std::multimap<base::Clock::time_point, std::string> absent;
  for (const auto& [name, instance] : instances_) {
    if (!instance.runs && !instance.lasts) absent.emplace(instance.since, name);
  }
  std::vector<std::string> expired;
  for (const auto& [since, name] : absent) {
    if (absent.size() - expired.size() <= most_absent && now < since + absent_grace) break;
    instances_.erase(expired.emplace_back(name));
  }
  return expired;
}

}  // namespace threadvitals::agent
