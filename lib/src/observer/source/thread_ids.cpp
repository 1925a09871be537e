#include "observer/source/thread_ids.hpp"

#include <algorithm>

#include "observer/base/file.hpp"

namespace threadvitals::source {

pid_t ThreadIds::namespace_id_of(const ProcessSource& source, pid_t id) {
  if (!source.in_other_namespace()) return id;
  // Always read afresh, since an id can be used again.
  const pid_t namespace_id = source.namespace_id(id);
  if (namespace_id == 0) return 0;
  observer_ids_[namespace_id] = id;
  return namespace_ids_[id] = namespace_id;
}

std::optional<pid_t> ThreadIds::live_thread_with(const ProcessSource& source, pid_t namespace_id) {
  const auto if_alive = [&](pid_t id) -> std::optional<pid_t> {
    errno = 0;
    const auto info = source.thread_info(id);
    if (!info && base::ran_short()) return std::nullopt;
    return info && info->lives() ? id : 0;
  };
  if (!source.in_other_namespace()) return if_alive(namespace_id);

  if (const auto known = observer_ids_.find(namespace_id); known != observer_ids_.end()) {
    const pid_t id = known->second;
    if (namespace_id_of(source, id) == namespace_id) return if_alive(id);
    namespace_ids_.erase(id);
  }
  const auto threads = source.list_threads();
  if (!threads) return std::nullopt;
  keep_only(*threads);
  for (const pid_t id : *threads) {
    if (namespace_ids_.contains(id)) continue;
    errno = 0;
    const pid_t found = namespace_id_of(source, id);
    if (found == namespace_id) return if_alive(id);
    if (found == 0 && base::ran_short()) return std::nullopt;
  }
  return 0;
}

void ThreadIds::keep_only(std::span<const pid_t> threads) {
  const auto is_gone = [&](pid_t id) { return !std::binary_search(threads.begin(), threads.end(), id); };
  std::erase_if(namespace_ids_, [&](const auto& ids) { return is_gone(ids.first); });
  std::erase_if(observer_ids_, [&](const auto& ids) { return is_gone(ids.second); });
}

}  // namespace threadvitals::source
