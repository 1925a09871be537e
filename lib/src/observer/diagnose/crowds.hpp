// Threads that have something in common.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::diagnose {

using Threads = std::vector<const model::Thread*>;

/// The values with equal keys together, in the order of each key's first value.
template <class Value, class KeyOf>
std::vector<std::vector<Value>> grouped(const std::vector<Value>& values, KeyOf key_of) {
  std::map<std::decay_t<std::invoke_result_t<KeyOf, const Value&>>, std::size_t> indexes;
  std::vector<std::vector<Value>> groups;
  for (const Value& value : values) {
    const auto [entry, is_new] = indexes.try_emplace(std::invoke(key_of, value), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(value);
  }
  return groups;
}

/// The same, largest first.
template <class KeyOf>
std::vector<Threads> crowds_by(const Threads& threads, KeyOf key_of) {
  std::vector<Threads> crowds = grouped(threads, key_of);
  std::ranges::stable_sort(crowds, std::greater(), &Threads::size);
  return crowds;
}

template <class Predicate>
Threads threads_where(const model::Snapshot& snapshot, Predicate wanted) {
  Threads threads;
  for (const model::Thread& thread : snapshot.threads) {
    if (wanted(thread)) threads.push_back(&thread);
  }
  return threads;
}

/// The threads of a pool that are in a task.
inline Threads busy_workers(const model::Snapshot& snapshot, const std::string& pool) {
  return threads_where(snapshot,
                       [&](const model::Thread& thread) { return thread.task && thread.pool == pool; });
}

inline std::vector<int> ids_of(const Threads& threads) {
  std::vector<int> ids(threads.size());
  std::ranges::transform(threads, ids.begin(), &model::Thread::id);
  return ids;
}

}  // namespace threadvitals::diagnose
