#include "observer/diagnose/findings.hpp"

namespace threadvitals::diagnose {

std::vector<model::Finding> findings(const model::Snapshot& snapshot) {
  std::vector<model::Finding> all = deadlocks(snapshot);
  for (model::Finding& finding : abandoned_locks(snapshot)) all.push_back(std::move(finding));
  for (const auto check : {starvation, halted_keys, stuck_tasks}) {
    for (const model::Pool& pool : snapshot.pools) {
      if (auto finding = check(snapshot, pool)) all.push_back(std::move(*finding));
    }
  }
  for (const model::Pool& pool : snapshot.pools) {
    if (is_exhausted(pool)) all.push_back(exhaustion(snapshot, pool));
  }
  return all;
}

model::Dump examine(model::Snapshot snapshot) {
  model::Dump dump{.findings = findings(snapshot), .hints = quiet_threads(snapshot)};
  dump.snapshot = std::move(snapshot);
  return dump;
}

}  // namespace threadvitals::diagnose
