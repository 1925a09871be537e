// An episode of the history, in the words of the findings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "observer/classify/place.hpp"
#include "observer/model/history.hpp"

namespace threadvitals::wording {

struct EpisodeEvidence {
  /// A thread as it was most often seen in the episode.
  struct Link {
    model::Thread thread;
    std::optional<classify::Awaited> awaited;
    /// The other process that it waits for; 0 if none is known.
    int owner_pid = 0;
    /// How many threads took turns to hold what the link before it waited for.
    std::size_t holders = 1;
    /// It closes a cycle.
    bool is_repeated = false;
  };

  /// It has the modules that the frames refer to.
  model::Snapshot process;
  /// The threads of the sample that has the most.
  std::vector<model::Thread> crowd;
  /// A typical one of them, the thread that it waited for, and so on.
  std::vector<Link> chain;
  bool await_one_thing = true;
  /// If false, each wait was short.
  bool lasting = false;
  /// How many threads usually do the same.
  int usual = 0;
  /// The inferred pool that had no free worker meanwhile, if any.
  std::string saturated_pool;
};

std::string episode_text(const EpisodeEvidence& episode);

/// `total` has the sum of a pool's rejections, and the peaks of its other figures.
std::string rejections_text(const std::string& pool, const model::PoolSample& total);

/// "20 threads are under mysql_update, where there are usually none."
std::string unusual_crowd_text(std::size_t threads, std::string_view function, int usual);

}  // namespace threadvitals::wording
