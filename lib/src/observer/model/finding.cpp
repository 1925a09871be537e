#include "observer/model/finding.hpp"

#include <algorithm>

namespace threadvitals::model {

std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, all_kinds.size()> names{
      "exhaustion",     "worker_death", "stuck_task", "starvation", "deadlock",
      "abandoned_lock", "unclean_exit", "halted_key", "stall"};
  return names.at(static_cast<std::size_t>(kind));
}

int rank_of(Kind kind) {
  constexpr std::array gravest_first{Kind::deadlock,   Kind::abandoned_lock, Kind::starvation,
                                     Kind::stall,      Kind::unclean_exit,   Kind::halted_key,
                                     Kind::stuck_task, Kind::exhaustion,     Kind::worker_death};
  static_assert(gravest_first.size() == all_kinds.size());
  return static_cast<int>(std::ranges::find(gravest_first, kind) - gravest_first.begin());
}

std::set<int> threads_in(const Finding& finding) {
  std::set<int> ids(finding.thread_ids.begin(), finding.thread_ids.end());
  ids.insert(finding.waiting_thread_ids.begin(), finding.waiting_thread_ids.end());
  return ids;
}

std::optional<Kind> kind_named(std::string_view name) {
  for (const Kind kind : all_kinds) {
    if (name_of(kind) == name) return kind;
  }
  return std::nullopt;
}

}  // namespace threadvitals::model
