#include <algorithm>
#include <map>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

constexpr double least_quiet_seconds = 10;
constexpr std::size_t most_crowds = 3;

struct Crowd {
  std::string frame;
  std::size_t size = 0;
  /// The least among them; nothing if they were not watched.
  std::optional<double> quiet_seconds;
};

/// Waits, with no time limit, for something whose owner nothing records. An idle worker is meant to.
bool waits_for_the_unknown(const model::Thread& thread) {
  if (!thread.wait || thread.wait->timed || (!thread.pool.empty() && !thread.task)) return false;
  if (thread.name.starts_with("tv-")) return false;
  return thread.wait->kind == model::WaitKind::condition ||
         (model::is_lock(thread.wait->kind) && thread.wait->owner_namespace_id == 0);
}

}  // namespace

std::vector<std::string> quiet_threads(const model::Snapshot& snapshot) {
  std::map<std::string, Crowd> by_frame;
  std::size_t unchecked = 0;
  for (const model::Thread& thread : snapshot.threads) {
    if (!waits_for_the_unknown(thread)) continue;
    ++unchecked;
    if (thread.quiet_seconds.value_or(least_quiet_seconds) < least_quiet_seconds) continue;
    const std::string frame = application_frame(snapshot, thread);
    Crowd& crowd = by_frame[frame];
    crowd.frame = frame;
    ++crowd.size;
    if (thread.quiet_seconds) {
      crowd.quiet_seconds =
          std::min(*thread.quiet_seconds, crowd.quiet_seconds.value_or(*thread.quiet_seconds));
    }
  }

  std::vector<Crowd> crowds;
  for (auto& [frame, crowd] : by_frame) {
    if (crowd.size > 1) crowds.push_back(std::move(crowd));
  }
  std::stable_sort(crowds.begin(), crowds.end(),
                   [](const Crowd& a, const Crowd& b) { return a.size > b.size; });
  crowds.resize(std::min(crowds.size(), most_crowds));

  std::vector<std::string> hints;
  for (const Crowd& crowd : crowds) {
    const std::string how = crowd.quiet_seconds
                                ? "have not run for " + model::duration_text(*crowd.quiet_seconds)
                                : "wait with no time limit";
    hints.push_back(std::to_string(crowd.size) + " threads " + how +
                    (crowd.frame.empty() ? "" : ", under " + crowd.frame) + '.');
  }
  if (unchecked > 0) {
    hints.push_back("Not checked for deadlock: " + model::count_text(unchecked, "thread") +
                    " waiting on a condition variable, a semaphore or a lock that records no owner.");
  }
  return hints;
}

}  // namespace threadvitals::diagnose
