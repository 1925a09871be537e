#include "observer/diagnose/findings.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {

std::optional<model::Finding> halted_keys(const model::Snapshot& /*snapshot*/, const model::Pool& pool) {
  if (!pool.group || pool.group->halted_keys == 0) return std::nullopt;
  model::Finding finding{
      .kind = model::Kind::halted_key,
      .summary = "Group " + pool.name + " has " + model::count_text(pool.group->halted_keys, "halted key"),
      .pool = pool.name};
  // The latest, since an incident is about that one.
  const model::Key* latest = nullptr;
  for (const model::Key& key : pool.group->deepest_keys) {
    if (key.halted_seconds && (latest == nullptr || key.halted_seconds < latest->halted_seconds))
      latest = &key;
  }
  if (latest != nullptr) {
    finding.summary += ": \"" + latest->name + "\" has been halted for " +
                       model::duration_text(latest->halted_seconds.value_or(0)) + " with " +
                       model::count_text(latest->queued, "message") + " waiting, by " + latest->failure;
  }
  return finding;
}

}  // namespace threadvitals::diagnose
