#include "observer/model/finding.hpp"

namespace threadvitals::model {

std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, all_kinds.size()> names{
      "exhaustion", "worker_death",   "stuck_task",   "starvation",
      "deadlock",   "abandoned_lock", "unclean_exit", "halted_key"};
  return names.at(static_cast<std::size_t>(kind));
}

std::optional<Kind> kind_named(std::string_view name) {
  for (const Kind kind : all_kinds) {
    if (name_of(kind) == name) return kind;
  }
  return std::nullopt;
}

}  // namespace threadvitals::model
