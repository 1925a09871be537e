#include "core/options/pool_change.hpp"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <span>

#include "core/options/parameter_key.hpp"
#include "core/options/parameter_line.hpp"
#include "core/options/parameter_text.hpp"
#include "core/options/parameter_value.hpp"
#include "core/options/validation.hpp"

namespace threadvitals::pool {
namespace {

std::vector<std::string> unknown_keys_of(std::string_view line, std::span<const std::string_view> known) {
  std::vector<std::string> unknown;
  const ParameterLine split = split_line(line);
  // A whole URL has many parameters that are about other things.
  if (split.is_url) return unknown;
  for (const KeyValuePair& pair : split.pairs) {
    if (!pair.key.empty() && !find_key({}, pair.key, known)) unknown.push_back(pair.key);
  }
  return unknown;
}

/// A later line for the same pool overrides an earlier one, key by key.
void add_parameters(const detail::Parameters& parameters, PoolChange& change) {
  const auto take = [](auto& field, const auto& value) {
    if (value) field = value;
  };
  LiveSettings& settings = change.settings;
  take(settings.max_threads, threads_parameter(parameters));
  take(settings.core_threads, core_parameter(parameters));
  take(settings.queue_capacity, queues_parameter(parameters));
  take(settings.keep_alive, alive_parameter(parameters));
  take(settings.stuck_after, duration_parameter(parameters, "stuckafter"));
  take(settings.exhausted_after, duration_parameter(parameters, "exhaustedafter"));
  if (settings.stuck_after == std::chrono::nanoseconds(0)) {
    refuse_parameter(parameters, "stuckafter", "above zero");
  }

  const std::optional<DubboKind> kind = kind_parameter(parameters);
  if (kind) change.growth = kind == DubboKind::eager ? Growth::threads_first : Growth::queue_first;
  if (kind == DubboKind::fixed) take(settings.core_threads, settings.max_threads);
  if (kind == DubboKind::limited) settings.keep_alive = std::chrono::nanoseconds::max();
  if (kind == DubboKind::eager && settings.queue_capacity == 0U) settings.queue_capacity = 1;
  if (settings.max_threads && settings.core_threads > settings.max_threads) {
    refuse_line(change.line, "corethreads=" + std::to_string(settings.core_threads.value_or(0)),
                "must be at most threads=" + std::to_string(*settings.max_threads));
  }
}

std::string setting_text(std::size_t count) {
  return count == unbounded || count == most_threads ? "unbounded" : std::to_string(count);
}

std::string setting_text(std::chrono::nanoseconds time) {
  if (time == std::chrono::nanoseconds::max()) return "for ever";
  if (time.count() % 1'000'000'000 == 0) return std::to_string(time.count() / 1'000'000'000) + "s";
  if (time.count() % 1'000'000 == 0) return std::to_string(time.count() / 1'000'000) + "ms";
  return std::to_string(time.count()) + "ns";
}

}  // namespace

std::vector<PoolChange> read_changes(std::string_view text) {
  const std::initializer_list<std::string_view> keys{"threadpool", "threadname",    "corethreads",
                                                     "threads",    "queues",        "alive",
                                                     "stuckafter", "exhaustedafter"};
  std::vector<PoolChange> changes;
  std::map<std::string, std::size_t> index_of_pool;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trimmed(take_line(text));
    const detail::Parameters parameters = detail::read_parameters(line, keys, number);
    if (is_blank_or_comment(line)) continue;
    const std::optional<std::string> name = name_parameter(parameters);
    if (!name) {
      refuse_line(number, line, "must name its pool, as in threadname=orders&corethreads=32&threads=32");
    }
    const std::vector<std::string> unknown = unknown_keys_of(line, {keys.begin(), keys.size()});
    if (parameters.size() == 1 && !unknown.empty()) {
      refuse_line(number, unknown.front(),
                  "is none of corethreads, threads, queues, alive, stuck_after and exhausted_after");
    }

    const auto [entry, is_new] = index_of_pool.emplace(*name, changes.size());
    PoolChange& change = is_new ? changes.emplace_back() : changes[entry->second];
    change.pool = *name;
    change.line = number;
    change.unknown_keys.insert(change.unknown_keys.end(), unknown.begin(), unknown.end());
    add_parameters(parameters, change);
  }
  return changes;
}

LiveSettings fitted_change(const PoolChange& change, const PoolOptions& options, const LiveSettings& now) {
  LiveSettings settings = change.settings;
  if (change.growth && change.growth != options.growth) {
    refuse_line(change.line, "threadpool", "cannot change whether a live pool is eager. Leave it out");
  }
  if (options.allow_core_timeout && settings.keep_alive == std::chrono::nanoseconds(0)) {
    refuse_line(change.line, "alive=0", "must be above zero, since the pool has allow_core_timeout");
  }
  if (!settings.core_threads && !settings.max_threads) return settings;

  const std::size_t core = settings.core_threads.value_or(now.core_threads.value_or(0));
  const std::size_t max = settings.max_threads.value_or(now.max_threads.value_or(0));
  if (core > max && settings.core_threads) {
    refuse_line(change.line, "corethreads=" + std::to_string(core),
                "is above the pool's threads=" + std::to_string(max) + ". Set both");
  }
  if (core > max) {
    refuse_line(change.line, "threads=" + std::to_string(max),
                "is below the pool's corethreads=" + std::to_string(core) + ". Set both");
  }
  settings.core_threads = core;
  settings.max_threads = max;
  return settings;
}

std::string describe_difference(const LiveSettings& before, const LiveSettings& after) {
  std::string text;
  const auto add = [&](const char* key, const auto& from, const auto& to) {
    if (!from || !to || *from == *to) return;
    if (!text.empty()) text += ", ";
    text += std::string(key) + " from " + setting_text(*from) + " to " + setting_text(*to);
  };
  add("corethreads", before.core_threads, after.core_threads);
  add("threads", before.max_threads, after.max_threads);
  add("queues", before.queue_capacity, after.queue_capacity);
  add("alive", before.keep_alive, after.keep_alive);
  add("stuck_after", before.stuck_after, after.stuck_after);
  add("exhausted_after", before.exhausted_after, after.exhausted_after);
  return text;
}

}  // namespace threadvitals::pool
