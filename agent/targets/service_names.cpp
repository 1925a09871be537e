#include "targets/service_names.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::agent {
namespace {

/// A shorter run is a command that shares the service's name, such as `nginx -s reload`.
constexpr std::chrono::minutes shortest_instance{1};
/// A name that does not last keeps its series for a few scrapes.
constexpr std::chrono::minutes absent_grace{5};
constexpr std::size_t most_absent = 64;

/// Long enough for the alert, after a crash from which a machine's service does not come back.
constexpr std::chrono::hours crash_grace{1};
constexpr std::size_t most_remembered = 4096;

void add_words(std::vector<std::uint32_t>& hashes, std::string_view text, std::string_view separators) {
  // A compiler's command line can have thousands.
  constexpr std::size_t most_words = 256;
  for (std::size_t count = 0; !text.empty() && count < most_words; ++count) {
    const std::string_view word = text.substr(0, text.find_first_of(separators));
    if (!word.empty()) hashes.push_back(static_cast<std::uint32_t>(std::hash<std::string_view>()(word)));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
  std::ranges::sort(hashes);
  hashes.shrink_to_fit();
}

std::size_t differences(const std::vector<std::uint32_t>& a, const std::vector<std::uint32_t>& b) {
  std::vector<std::uint32_t> unshared;
  std::ranges::set_symmetric_difference(a, b, std::back_inserter(unshared));
  return unshared.size();
}

std::string usable(const std::string& name) { return name.empty() ? "process" : render::valid_utf8(name); }

}  // namespace

Traits traits_of(pid_t pid) {
  using namespace std::string_view_literals;
  Traits traits;
  // Split finely, because a server may rewrite `--port 6379` as `*:6379` at any moment.
  add_words(traits.arguments, base::read_file(base::path_of(pid, "cmdline")).value_or(""), "\0 :="sv);
  add_words(traits.surroundings, base::read_file(base::path_of(pid, "environ")).value_or(""), "\0"sv);
  add_words(traits.surroundings, base::read_file(base::path_of(pid, "cgroup")).value_or(""), "\n");
  add_words(traits.surroundings, base::read_link(base::path_of(pid, "cwd")).value_or(""), "");
  return traits;
}

std::string ServiceNames::unused_name(const std::string& base) const {
  std::string name = base;
  for (int number = 2; instances_.contains(name); ++number) name = base + '-' + std::to_string(number);
  return name;
}

void ServiceNames::expect(const std::string& name) {
  Instance& instance = instances_[usable(name)];
  instance.base = usable(name);
  instance.is_listed = instance.lasts = true;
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

bool ServiceNames::may_take(const Instance& instance, const Arrival& arrival) {
  return !instance.runs && instance.is_worker == arrival.is_worker && instance.base == usable(arrival.base) &&
         instance.place == render::valid_utf8(arrival.place) &&
         (!arrival.pid_file || instance.pid_files.empty());
}

bool ServiceNames::remembers(const Arrival& arrival) const {
  return std::ranges::any_of(instances_, [&](const auto& each) {
    return each.second.traits.arguments == arrival.traits.arguments && may_take(each.second, arrival);
  });
}

std::string ServiceNames::best_name(const Arrival& arrival) const {
  if (arrival.pid_file) {
    if (std::string own = of_pid_file(*arrival.pid_file); !own.empty()) return own;
  }
  const std::string* best = nullptr;
  std::pair<std::size_t, std::size_t> least{SIZE_MAX, SIZE_MAX};
  for (const auto& [name, instance] : instances_) {
    if (!may_take(instance, arrival)) continue;
    const std::size_t in_arguments = differences(instance.traits.arguments, arrival.traits.arguments);
    if (in_arguments > least.first) continue;
    const std::pair distance(in_arguments,
                             differences(instance.traits.surroundings, arrival.traits.surroundings));
    if (distance >= least) continue;
    least = distance;
    best = &name;
  }
  return best != nullptr ? *best : unused_name(usable(arrival.base));
}

std::string ServiceNames::take(Arrival arrival, base::Clock::time_point now) {
  std::string name = best_name(arrival);
  Instance& instance = instances_[name];
  const bool was_named = arrival.origin == Target::Origin::name && !arrival.is_worker && arrival.was_there;
  const bool is_as_before = !instance.base.empty() && instance.traits == arrival.traits;
  Instance arrived{.base = usable(arrival.base),
                   .place = render::valid_utf8(arrival.place),
                   .pid_files = instance.pid_files,
                   .traits = std::move(arrival.traits),
                   .origin = arrival.origin,
                   .runs = true,
                   .is_worker = arrival.is_worker,
                   .lasts = instance.lasts || arrival.origin == Target::Origin::given || was_named,
                   .since = now};
  instance = std::move(arrived);
  has_changed_ = has_changed_ || (!is_as_before && is_worth_remembering(name, instance));
  if (arrival.pid_file) bind_pid_file(*arrival.pid_file, name);
  return name;
}

void ServiceNames::note_crash(const std::string& name, base::Clock::time_point now) {
  if (const auto found = instances_.find(name); found != instances_.end()) found->second.crashed = now;
}

void ServiceNames::excuse_retired(base::Clock::time_point now) {
  for (const auto& [name, instance] : instances_) {
    const auto first = instances_.find(instance.base);
    if (!instance.runs || instance.is_worker || first == instances_.end() || first->second.runs ||
        !first->second.pid_files.empty())
      continue;
    first->second.lasts = false;
    first->second.since = now;
    first->second.grace = absent_grace;
  }
}

void ServiceNames::release(const std::string& name, base::Clock::time_point now) {
  Instance& instance = instances_.at(name);
  const bool ran_long = now - std::exchange(instance.since, now) >= shortest_instance;
  instance.runs = false;
  instance.grace = absent_grace;
  if (instance.origin == Target::Origin::name && !instance.is_worker && ran_long) instance.lasts = true;
  if (instance.origin != Target::Origin::host) return;
  // Nobody has said which of a machine's services must run. Its other processes may end well after a crash.
  const bool has_crashed = instance.crashed && now - *instance.crashed < absent_grace;
  if (ran_long && has_crashed) instance.grace = crash_grace;
  if (!ran_long && !has_crashed) instance.grace = {};
}

/// A unit or a container has its name anyway.
bool ServiceNames::is_worth_remembering(const std::string& name, const Instance& instance) {
  return !instance.base.empty() && !instance.is_worker && (instance.place.empty() || name != instance.base);
}

std::vector<std::string> ServiceNames::expire(base::Clock::time_point now) {
  std::multimap<base::Clock::time_point, const std::string*> absent;
  for (const auto& [name, instance] : instances_) {
    if (instance.is_listed && !instance.runs && !instance.lasts)
      absent.emplace(instance.since + instance.grace, &name);
  }
  std::vector<std::string> expired;
  for (const auto& [end, name] : absent) {
    if (absent.size() - expired.size() <= most_absent && now < end) break;
    Instance& instance = instances_.at(expired.emplace_back(*name));
    instance.is_listed = false;
    if (instance.origin != Target::Origin::host || !is_worth_remembering(*name, instance))
      instances_.erase(expired.back());
  }
  if (expired.empty() || instances_.size() <= most_remembered) return expired;
  const auto oldest = std::ranges::min_element(
      instances_, {}, [](const auto& each) { return std::pair(each.second.is_listed, each.second.since); });
  const base::Clock::time_point cut = oldest->second.since + (now - oldest->second.since) / 2;
  std::erase_if(instances_,
                [&](const auto& each) { return !each.second.is_listed && each.second.since <= cut; });
  return expired;
}

std::optional<std::string> ServiceNames::take_memory() {
  if (!std::exchange(has_changed_, false)) return std::nullopt;
  std::string lines;
  for (const auto& [name, one] : instances_) {
    if (is_worth_remembering(name, one))
      lines +=
          nlohmann::json::array({name, one.base, one.place, one.traits.arguments, one.traits.surroundings})
              .dump() +
          '\n';
  }
  return lines;
}

void ServiceNames::recall(const std::string& memory) {
  for (std::string_view rest = memory; !rest.empty();) {
    try {
      const auto line = nlohmann::json::parse(base::take_until(rest, '\n'));
      Instance instance{.base = line.at(1), .place = line.at(2), .is_listed = false};
      line.at(3).get_to(instance.traits.arguments);
      line.at(4).get_to(instance.traits.surroundings);
      instances_[usable(line.at(0))] = std::move(instance);
    } catch (const nlohmann::json::exception&) {
      continue;  // That instance is numbered afresh.
    }
  }
}

}  // namespace threadvitals::agent
