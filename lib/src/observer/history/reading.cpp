#include "observer/history/reading.hpp"

#include <algorithm>

#include "observer/history/episodes.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::history {
namespace {

/// Fills in the threads of a history, with the stacks and activities that their spans need.
class SpanWriter {
 public:
  SpanWriter(const Timeline& timeline, model::History& history)
      : periods_(timeline.periods()), history_(history), expander_(history.process) {
    for (std::size_t i = 1; i < periods_.size(); ++i) {
      if (periods_[i - 1].end != periods_[i].start) after_gaps_.push_back(i);
    }
  }

  void add(int id, std::span<const Timeline::Stay> stays, const std::string& pool) {
    model::ThreadHistory thread{.id = id};
    for (const Timeline::Stay& stay : stays) {
      if (!pool.empty() && stay.state().activity.pool != pool) continue;
      for (std::size_t first = stay.first; first < stay.end;) {
        const auto gap = std::ranges::upper_bound(after_gaps_, first);
        const std::size_t end = gap != after_gaps_.end() ? std::min(*gap, stay.end) : stay.end;
        add_span(thread, *stay.entry, periods_[first].start, periods_[end - 1].end);
        first = end;
      }
    }
    if (!thread.spans.empty()) history_.threads.push_back(std::move(thread));
  }

  bool has_cut_stacks() const { return has_cut_stacks_; }

 private:
  void add_span(model::ThreadHistory& thread, const Entry& entry, model::Time start, model::Time end) {
    start = std::max(start, history_.since);
    end = std::min(end, history_.until);
    if (start >= end) return;
    thread.name = entry.thread->name;
    const std::size_t activity = index_of(*entry.state);
    if (!thread.spans.empty() && thread.spans.back().end == start &&
        thread.spans.back().activity == activity) {
      thread.spans.back().end = end;
    } else {
      thread.spans.push_back({start, end, activity});
    }
  }

  std::size_t index_of(const State& state) {
    const auto [known, added] = activities_.try_emplace(&state, history_.activities.size());
    if (!added) return known->second;
    history_.activities.push_back(state.activity);
    history_.activities.back().stack = index_of(*state.stack);
    return known->second;
  }

  std::size_t index_of(const StoredStack& stack) {
    // A plain frame has its own copy of its name, so it takes many times the memory of a stored one.
    constexpr std::size_t most_bytes = std::size_t{32} << 20;
    constexpr std::size_t short_stack_frames = 6;
    const auto [known, added] = stacks_.try_emplace(&stack, history_.stacks.size());
    if (!added) return known->second;
    history_.stacks.push_back(expander_.stack(stack, bytes_ > most_bytes ? short_stack_frames : SIZE_MAX));
    const std::vector<model::Frame>& frames = history_.stacks.back().frames;
    for (const model::Frame& frame : frames) bytes_ += sizeof frame + frame.function.size();
    has_cut_stacks_ = has_cut_stacks_ || frames.size() < stack.frames.size();
    return known->second;
  }

  const std::vector<Timeline::Period>& periods_;
  model::History& history_;
  Expander expander_;
  /// The samples before which the observer was away.
  std::vector<std::size_t> after_gaps_;
  std::map<const State*, std::size_t> activities_;
  std::map<const StoredStack*, std::size_t> stacks_;
  std::size_t bytes_ = 0;
  bool has_cut_stacks_ = false;
};

/// Sets the range and the interval, and says where samples were sparse. False if there are none.
bool describe_range(const Timeline& timeline, const Query& query, model::History& history) {
  std::vector<std::string>& notes = history.process.notes;
  const std::vector<Timeline::Period>& all = timeline.periods();
  const auto first = std::ranges::upper_bound(all, query.since, {}, &Timeline::Period::end);
  const auto end = std::ranges::lower_bound(all, query.until, {}, &Timeline::Period::start);
  if (first >= end) {
    history.since = history.until = query.since;
    notes.push_back(all.empty() ? "There are no samples yet."
                                : "There are no samples in this range. The history goes from " +
                                      model::time_text(all.front().start) + " to " +
                                      model::time_text(all.back().end) + '.');
    return false;
  }
  history.since = std::max(query.since, first->start);
  history.until = std::min(query.until, std::prev(end)->end);

  double covered = 0;
  double longest = 0;
  double missed = 0;
  std::size_t whole = 0;
  // The newest sample's period is still growing.
  for (auto period = first; period != end && std::next(period) != all.end(); ++period, ++whole) {
    const double seconds = model::seconds_between(period->start, period->end);
    covered += seconds;
    longest = std::max(longest, seconds);
    if (std::next(period) != end) missed += model::seconds_between(period->end, std::next(period)->start);
  }
  if (end == all.end()) longest = std::max(longest, model::seconds_between(all.back().start, all.back().end));
  if (covered > 0) history.interval_seconds = covered / static_cast<double>(whole);
  if (history.interval_seconds > 1.25 || longest > 2.5) {
    const std::string average =
        whole > 0 ? "every " + model::duration_text(history.interval_seconds) + " on average, and " : "";
    notes.push_back("To stay within its share of a CPU, the history was sampled less often: " + average +
                    "at worst " + model::duration_text(longest) + " apart. Shorter episodes may be missing.");
  }
  if (missed > 0) {
    notes.push_back("There are no samples of " + model::duration_text(missed) +
                    " in this range, in which the observer was itself stopped or held up.");
  }
  return true;
}

}  // namespace

model::History read_range(const Timeline& timeline, model::Snapshot process,
                          std::vector<model::PoolHistory> pools, const Query& query) {
  model::History history{.process = std::move(process)};
  const bool has_samples = describe_range(timeline, query, history);
  history.process.time = history.until;
  if (!has_samples) return history;

  std::erase_if(pools, [&](model::PoolHistory& pool) {
    std::erase_if(pool.samples, [&](const model::PoolSample& sample) {
      return sample.time < query.since || sample.time > query.until;
    });
    return pool.samples.empty() || (!query.pool.empty() && pool.pool != query.pool);
  });
  history.pools = std::move(pools);
  // A sample does not say whose worker a thread is unless its pool was declared, so all threads are kept.
  const bool is_inferred =
      !history.pools.empty() && history.pools.back().origin == model::PoolOrigin::inferred;
  const std::string pool = is_inferred ? "" : query.pool;
  add_episodes(timeline, pool, history);
  if (!query.with_threads) {
    history.pools.clear();
    return history;
  }

  SpanWriter writer(timeline, history);
  for (const auto& [id, stays] : timeline.threads()) writer.add(id, stays, pool);
  if (writer.has_cut_stacks()) {
    history.process.notes.emplace_back(
        "This range has so many stacks that some are cut short. A shorter range has them whole.");
  }
  return history;
}

model::Contention contention_in_range(const Timeline& timeline, model::Snapshot process, model::Time since,
                                      model::Time until) {
  const std::vector<Timeline::Period>& periods = timeline.periods();
  std::map<const StoredStack*, model::HolderCost> costs;
  for (const auto& [id, stays] : timeline.threads()) {
    const Cause* counted = nullptr;
    for (const Timeline::Stay& stay : stays) {
      if (!stay.state().contends()) counted = nullptr;
      for (std::size_t i = stay.first; i < stay.end && stay.state().contends(); ++i) {
        const double seconds =
            model::seconds_between(std::max(periods[i].start, since), std::min(periods[i].end, until));
        if (seconds <= 0) continue;
        const Entry* holder = timeline.entry_at(stay.state().activity.owner_id, i);
        model::HolderCost& cost = costs[holder != nullptr ? holder->state->stack.get() : nullptr];
        cost.delay_seconds += seconds;
        if (!stay.entry->lasting || counted == nullptr || *counted != stay.state().cause) ++cost.contentions;
        counted = &stay.state().cause;
      }
    }
  }
  model::Contention contention{.process = std::move(process), .since = since, .until = until};
  contention.process.time = until;
  Expander expander(contention.process);
  for (auto& [stack, cost] : costs) {
    if (stack != nullptr) cost.stack = expander.stack(*stack);
    contention.holders.push_back(std::move(cost));
  }
  return contention;
}

}  // namespace threadvitals::history
