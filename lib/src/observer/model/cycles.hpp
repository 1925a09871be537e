// A vertex is stuck for good if all who could end its wait are. Among the vertices that are stuck, each
// strongly connected component that no edge leaves is one cycle, and the rest wait behind.
#pragma once

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

namespace threadvitals::model {

/// For each vertex of a graph of waits, those of which any one could let it go on. With none, it needs
/// nobody.
using Releasers = std::vector<std::vector<std::size_t>>;

/// Vertices that wait only for each other, so that none can ever go on.
struct Cycle {
  /// One way round, from its lowest vertex: each waits for the next, and the last for the first.
  std::vector<std::size_t> round;
  /// All who are part of it, in order. Where a vertex has several releasers, that is more than `round`.
  std::vector<std::size_t> members;
  /// Those who are no part of it, but can never go on because of it.
  std::vector<std::size_t> behind;
};

/// Unmarks each marked vertex that `start` leads to through marked ones, and returns them in the order in
/// which a depth-first search finishes them.
inline std::vector<std::size_t> take_reachable(const Releasers& edges, std::size_t start,
                                               std::vector<char>& marks) {
  std::vector<std::size_t> finished;
  std::vector<std::pair<std::size_t, std::size_t>> path;
  const auto enter = [&](std::size_t v) {
    if (std::exchange(marks[v], 0) != 0) path.emplace_back(v, 0);
  };
  for (enter(start); !path.empty();) {
    auto& [v, next] = path.back();
    if (next < edges[v].size()) {
      enter(edges[v][next++]);
    } else {
      finished.push_back(v);
      path.pop_back();
    }
  }
  return finished;
}

inline std::vector<std::size_t> round_from(const Releasers& releasers, std::size_t v) {
  std::vector<std::size_t> path;
  for (std::set<std::size_t> seen; seen.insert(v).second; v = releasers[v].front()) path.push_back(v);
  path.erase(path.begin(), std::ranges::find(path, v));
  std::rotate(path.begin(), std::ranges::min_element(path), path.end());
  return path;
}

inline std::vector<Cycle> find_cycles(const Releasers& releasers) {
  const std::size_t count = releasers.size();
  Releasers waiters(count);
  for (std::size_t v = 0; v < count; ++v) {
    for (const std::size_t releaser : releasers[v]) waiters[releaser].push_back(v);
  }
  std::vector<char> stuck(count, 1);
  for (std::size_t v = 0; v < count; ++v) {
    if (releasers[v].empty()) take_reachable(waiters, v, stuck);
  }

  // A search along reversed edges finishes last in a component that no edge leaves.
  std::vector<std::size_t> starts;
  std::vector<char> unsearched = stuck;
  for (std::size_t v = 0; v < count; ++v) {
    if (!take_reachable(waiters, v, unsearched).empty()) starts.push_back(v);
  }
  std::vector<Cycle> cycles;
  std::vector<char> in_no_cycle = stuck;
  for (auto start = starts.rbegin(); start != starts.rend(); ++start) {
    if (stuck[*start] == 0) continue;
    Cycle cycle{.members = take_reachable(releasers, *start, in_no_cycle),
                .behind = take_reachable(waiters, *start, stuck)};
    std::ranges::sort(cycle.members);
    std::ranges::sort(cycle.behind);
    std::erase_if(cycle.behind, [&](std::size_t v) { return in_no_cycle[v] == 0; });
    cycle.round = round_from(releasers, cycle.members.front());
    cycles.push_back(std::move(cycle));
  }
  return cycles;
}

}  // namespace threadvitals::model
