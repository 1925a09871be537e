// Finding the stretches of a timeline in which something held threads up.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "observer/history/timeline.hpp"
#include "observer/wording/episode.hpp"

namespace threadvitals::history {

/// Consecutive samples in which more threads than usual had one cause.
struct Run {
  /// Cut to those samples.
  std::vector<Timeline::Stay> stays;
  std::size_t first = 0;
  std::size_t end = 0;
  /// The first sample with the most threads.
  std::size_t peak = 0;
  int usual = 0;
  /// If false, each wait was short, and it is their number that tells.
  bool lasting = false;
};

/// In episode_evidence.cpp.
wording::EpisodeEvidence evidence_of(const Timeline& timeline, const Run& run);

/// Adds the episodes of `history`'s range, worst first: those of threads, and those of its pools. If `pool`
/// is not empty, only its workers count.
void add_episodes(const Timeline& timeline, const std::string& pool, model::History& history);

}  // namespace threadvitals::history
