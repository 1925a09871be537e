#include "observer/source/thread_ids.hpp"

#include <algorithm>

#include "observer/base/file.hpp"

namespace threadvitals::source {

void ThreadIds::begin(const live::Target& target) {
  const auto gone = [&](pid_t id) {
    return !std::binary_search(target.threads.begin(), target.threads.end(), id);
  };
  std::erase_if(inner_, [&](const auto& ids) { return gone(ids.first); });
  std::erase_if(outer_, [&](const auto& ids) { return gone(ids.second); });
}

pid_t ThreadIds::namespace_id_of(const live::Target& target, pid_t id) {
  if (!target.in_other_namespace) return id;
  // Always read afresh, since an id can be used again between two dumps.
  const auto status = target.tasks.status(id);
  if (!status) return 0;
  outer_[status->namespace_id] = id;
  return inner_[id] = status->namespace_id;
}

pid_t ThreadIds::live_thread_with(const live::Target& target, pid_t namespace_id) {
  const auto if_alive = [&](pid_t id) {
    const auto stat = target.tasks.stat(id);
    return stat && stat->state != 'Z' && stat->state != 'X' ? id : 0;
  };
  if (!target.in_other_namespace) return if_alive(namespace_id);

  if (const auto known = outer_.find(namespace_id); known != outer_.end()) {
    const pid_t id = known->second;
    if (namespace_id_of(target, id) == namespace_id) return if_alive(id);
  }
  for (const pid_t id : base::list_numbers(base::path_of(target.pid, "task")).value_or(std::vector<int>())) {
    if (!inner_.contains(id) && namespace_id_of(target, id) == namespace_id) return if_alive(id);
  }
  return 0;
}

}  // namespace threadvitals::source
