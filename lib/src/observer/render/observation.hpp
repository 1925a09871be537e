// One thread at one time, from a dump or from a history alike, as profiles and traces need it.
#pragma once

#include <span>
#include <string>

#include "observer/model/history.hpp"

namespace threadvitals::render {

/// It points into what it was made from.
struct Observation {
  const model::Snapshot& process;
  /// Its `stack` means nothing here.
  model::Activity activity;
  /// Innermost first.
  std::span<const model::Frame> frames;
  bool complete = false;
};

Observation observation_of(const model::Snapshot& snapshot, const model::Thread& thread);
Observation observation_of(const model::History& history, std::size_t activity);

/// What stands for the frames that a stack lacks, as its outermost. Empty if it lacks none.
std::string missing_frames_text(const Observation& seen);

/// The time that the threads of one group spent in one activity.
struct GroupTime {
  std::string group;
  std::size_t activity = 0;
  double seconds = 0;
};

std::vector<GroupTime> times_by_group(const model::History& history);

/// How many samples that time stands for; at least one.
std::int64_t samples_in(double seconds, const model::History& history);

}  // namespace threadvitals::render
