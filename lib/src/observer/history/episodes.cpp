#include "observer/history/episodes.hpp"

#include <algorithm>
#include <map>

#include "observer/model/spelling.hpp"

namespace threadvitals::history {
namespace {

using Stay = Timeline::Stay;
/// By cause, and by whether the waits lasted.
using StaysByCause = std::map<std::pair<Cause, bool>, std::vector<Stay>>;

constexpr std::size_t most_episodes = 50;

StaysByCause stays_by_cause(const Timeline& timeline, const std::string& pool) {
  StaysByCause causes;
  for (const auto& [id, stays] : timeline.threads()) {
    for (std::size_t i = 0; i < stays.size(); ++i) {
      Stay stay = stays[i];
      const Cause& cause = stay.state().cause;
      if (cause.empty() || (!pool.empty() && stay.state().activity.pool != pool)) continue;
      // It takes a second look to know that a wait lasts, and the first look then belongs to it too.
      const Stay* next = i + 1 < stays.size() ? &stays[i + 1] : nullptr;
      if (!stay.entry->lasting && next != nullptr && next->entry->lasting && next->first == stay.end &&
          next->state().cause == cause) {
        causes[{cause, true}].push_back({stay.entry, stay.end - 1, stay.end});
        --stay.end;
      }
      if (stay.first < stay.end) causes[{cause, stay.entry->lasting}].push_back(stay);
    }
  }
  return causes;
}

/// Some threads are always in a deep wait or on a CPU, by design. None is meant to be in these states.
bool is_never_usual(const State& state) {
  const model::KernelState kernel_state = state.activity.kernel_state;
  return state.contends() || kernel_state == model::KernelState::uninterruptible ||
         model::is_stopped(kernel_state);
}

struct Candidate {
  Run run;
  model::Episode episode;
  /// One thread that is busy or in a deep wait may well be doing its job, and a crowd in a place of which
  /// nothing is known may be waiting for work.
  enum class Weight { slight, doubtful, telling } weight = Weight::telling;
  /// The inferred pool that had no free worker meanwhile, if any.
  std::string saturated_pool;
};

class EpisodeFinder {
 public:
  EpisodeFinder(const Timeline& timeline, const model::History& history)
      : timeline_(timeline), periods_(timeline.periods()), since_(history.since), until_(history.until) {}

  void add_runs(const std::vector<Stay>& stays, bool lasting) {
    // A sample can catch any thread in a short wait, so those count only in crowds that come back.
    const std::size_t fewest_samples = lasting ? 1 : 3;
    const std::vector<int> counts = timeline_.counts(stays);
    const bool never_usual = is_never_usual(stays.front().state());
    const bool is_unknown = stays.front().state().cause.kind == Cause::Kind::unknown_place && !never_usual;
    // A long episode must not become the measure of what is usual.
    const int usual = never_usual ? 0 : quantile(counts, lasting && !is_unknown ? 0.1 : 0.5);
    // One more among a dozen is no news.
    int least = never_usual ? 2 : 2 * usual + 4;
    if (lasting) least = is_unknown ? 2 * usual + 3 : usual + usual / 2 + 1;

    const std::size_t earlier = candidates_.size();
    for (std::size_t first = 0; first < counts.size(); ++first) {
      std::size_t end = first;
      while (end < counts.size() && counts[end] >= least) ++end;
      if (end - first >= fewest_samples)
        add_run({.first = first, .end = end, .usual = usual, .lasting = lasting}, counts);
      first = end;
    }
    const std::span added = std::span(candidates_).subspan(earlier);
    for (const Stay& stay : stays) {
      auto one =
          std::ranges::upper_bound(added, stay.first, {}, [](const Candidate& c) { return c.run.end; });
      for (; one != added.end() && one->run.first < stay.end; ++one) {
        one->run.stays.push_back(
            {stay.entry, std::max(stay.first, one->run.first), std::min(stay.end, one->run.end)});
      }
    }
    for (Candidate& candidate : added) {
      const State& state = candidate.run.stays.front().state();
      const bool several = counts[candidate.run.peak] - usual > 1;
      if (is_unknown) candidate.weight = Candidate::Weight::doubtful;
      if (!never_usual && (state.is_running() || (!several && !state.activity.task)))
        candidate.weight = Candidate::Weight::slight;
    }
  }

  void add_rejections(const model::PoolHistory& pool) {
    const auto rejects = [](const model::PoolSample& sample) { return sample.rejections > 0; };
    for (auto first = pool.samples.begin();
         (first = std::find_if(first, pool.samples.end(), rejects)) != pool.samples.end();) {
      const auto end = std::find_if_not(first, pool.samples.end(), rejects);
      model::PoolSample total;
      // A pool's sample counts the second before it.
      model::Episode episode{.start = std::clamp(first->time - std::chrono::seconds(1), since_, until_),
                             .end = std::clamp(std::prev(end)->time, since_, until_),
                             .pool = pool.pool};
      for (; first != end; ++first) {
        total.rejections += first->rejections;
        total.active = std::max(total.active, first->active);
        total.queued = std::max(total.queued, first->queued);
        episode.thread_seconds += static_cast<double>(first->active);
      }
      episode.summary = wording::rejections_text(pool.pool, total);
      candidates_.push_back({.episode = std::move(episode)});
    }
  }

  /// A backend that is slow keeps every worker busy, though none of their waits is long or unusual.
  void add_saturation(const model::PoolHistory& pool, const StaysByCause& causes) {
    constexpr std::ptrdiff_t fewest_samples = 3;
    const auto is_saturated = [](const model::PoolSample& sample) { return sample.is_saturated; };
    // One sample may catch a worker between two requests.
    const auto has_ended = [](const auto& one, const auto& next) {
      return !one.is_saturated && !next.is_saturated;
    };
    for (auto first = pool.samples.begin();
         (first = std::find_if(first, pool.samples.end(), is_saturated)) != pool.samples.end();) {
      const auto end = std::adjacent_find(first, pool.samples.end(), has_ended);
      if (end - first >= fewest_samples)
        add_saturated_run(pool.pool, first->time, std::prev(end)->time, causes);
      first = end;
    }
  }

  void finish(model::History& history) {
    std::ranges::stable_sort(candidates_, std::greater(), [](const Candidate& candidate) {
      return std::pair(candidate.weight, candidate.episode.thread_seconds);
    });
    if (candidates_.size() > most_episodes) {
      history.process.notes.push_back("These are the worst of " + std::to_string(candidates_.size()) +
                                      " episodes. A shorter range has the others.");
      candidates_.resize(most_episodes);
    }
    std::multimap<int, const Run*> holding;
    for (Candidate& candidate : candidates_) {
      if (candidate.run.stays.empty()) continue;
      for (const int holder : describe(candidate)) holding.emplace(holder, &candidate.run);
    }
    for (Candidate& candidate : candidates_) {
      if (!is_told_as_holder(candidate, holding)) history.episodes.push_back(std::move(candidate.episode));
    }
  }

 private:
  /// Leaves out the samples that lie outside the range.
  void add_run(Run run, const std::vector<int>& counts) {
    while (run.first < run.end && periods_[run.first].end <= since_) ++run.first;
    while (run.first < run.end && periods_[run.end - 1].start >= until_) --run.end;
    if (run.first == run.end) return;
    model::Episode episode{.start = std::max(periods_[run.first].start, since_),
                           .end = std::min(periods_[run.end - 1].end, until_)};
    run.peak = run.first;
    for (std::size_t i = run.first; i < run.end; ++i) {
      if (counts[i] > counts[run.peak]) run.peak = i;
      episode.thread_seconds +=
          (counts[i] - run.usual) *
          model::seconds_between(std::max(periods_[i].start, since_), std::min(periods_[i].end, until_));
    }
    candidates_.push_back({std::move(run), std::move(episode)});
  }

  /// Tells of the cause that took most of the threads' time, in place of the other episodes of that cause.
  void add_saturated_run(const std::string& pool, model::Time start, model::Time end,
                         const StaysByCause& causes) {
    const auto index_at = [&](model::Time time) {
      return static_cast<std::size_t>(std::ranges::upper_bound(periods_, time, {}, &Timeline::Period::end) -
                                      periods_.begin());
    };
    const Run range{.first = index_at(start), .end = std::min(index_at(end) + 1, periods_.size())};
    struct Share {
      std::vector<Stay> stays;
      std::size_t samples = 0;
      std::size_t lasting_samples = 0;
    };
    std::map<Cause, Share> shares;
    for (const auto& [key, stays] : causes) {
      for (const Stay& stay : stays) {
        const Stay cut{stay.entry, std::max(stay.first, range.first), std::min(stay.end, range.end)};
        if (cut.first >= cut.end || key.first.kind == Cause::Kind::unknown_place) continue;
        Share& share = shares[key.first];
        share.stays.push_back(cut);
        share.samples += cut.end - cut.first;
        share.lasting_samples += key.second ? cut.end - cut.first : 0;
      }
    }
    const auto most =
        std::ranges::max_element(shares, {}, [](const auto& one) { return one.second.samples; });
    if (most == shares.end()) return;
    Share& share = most->second;
    std::ranges::stable_sort(share.stays, {}, [](const Stay& stay) { return stay.entry->thread->id; });
    std::erase_if(candidates_, [&](const Candidate& other) {
      return !other.run.stays.empty() && other.run.stays.front().state().cause == most->first &&
             other.run.first + 2 >= range.first && other.run.end <= range.end + 2;
    });
    const std::size_t earlier = candidates_.size();
    const std::vector<int> counts = timeline_.counts(share.stays);
    add_run({.stays = std::move(share.stays),
             .first = range.first,
             .end = range.end,
             .lasting = share.lasting_samples * 10 >= share.samples * 9},
            counts);
    if (candidates_.size() > earlier) candidates_.back().saturated_pool = pool;
  }

  /// Returns the threads that it names as holders.
  std::vector<int> describe(Candidate& candidate) const {
    model::Episode& episode = candidate.episode;
    episode.pool = candidate.run.stays.front().state().activity.pool;
    // The stays are in order of thread.
    for (const Stay& stay : candidate.run.stays) {
      const int id = stay.entry->thread->id;
      if (episode.thread_ids.empty() || episode.thread_ids.back() != id) episode.thread_ids.push_back(id);
      if (stay.state().activity.pool != episode.pool) episode.pool.clear();
    }
    wording::EpisodeEvidence evidence = evidence_of(timeline_, candidate.run);
    evidence.saturated_pool = candidate.saturated_pool;
    if (episode.pool.empty()) episode.pool = candidate.saturated_pool;
    episode.summary = wording::episode_text(evidence);
    std::vector<int> holders;
    for (const auto& link : std::span(evidence.chain).subspan(1)) holders.push_back(link.thread.id);
    if (!holders.empty()) episode.holder_id = holders.front();
    return holders;
  }

  /// Whether it is of one thread, and another episode says what that did for about as long.
  static bool is_told_as_holder(const Candidate& candidate, const std::multimap<int, const Run*>& holding) {
    const Run& run = candidate.run;
    if (candidate.episode.thread_ids.size() != 1 || run.stays.front().state().contends()) return false;
    const auto [first, last] = holding.equal_range(candidate.episode.thread_ids.front());
    return std::any_of(first, last, [&](const auto& other) {
      return other.second != &run && other.second->first <= run.first + 2 && run.end <= other.second->end + 2;
    });
  }

  const Timeline& timeline_;
  const std::vector<Timeline::Period>& periods_;
  const model::Time since_;
  const model::Time until_;
  std::vector<Candidate> candidates_;
};

}  // namespace

void add_episodes(const Timeline& timeline, const std::string& pool, model::History& history) {
  EpisodeFinder finder(timeline, history);
  const StaysByCause causes = stays_by_cause(timeline, pool);
  for (const auto& [key, stays] : causes) {
    // Threads that run in short turns are just at work.
    if (key.second || !stays.front().state().is_running()) finder.add_runs(stays, key.second);
  }
  for (const model::PoolHistory& one : history.pools) {
    finder.add_rejections(one);
    finder.add_saturation(one, causes);
  }
  finder.finish(history);
}

}  // namespace threadvitals::history
