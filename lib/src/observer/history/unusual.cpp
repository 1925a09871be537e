#include "observer/history/unusual.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "observer/classify/frames.hpp"
#include "observer/model/spelling.hpp"
#include "observer/wording/episode.hpp"

namespace threadvitals::history {
namespace {

constexpr std::size_t smallest_crowd = 3;

/// For each crowd, the stays of any thread under its function.
std::vector<std::vector<Timeline::Stay>> stays_under(const Crowds& crowds, const Timeline& timeline) {
  std::map<std::string_view, std::size_t> indexes;
  for (const Crowd& crowd : crowds) indexes.emplace(crowd.function, indexes.size());
  std::map<const StoredStack*, std::set<std::size_t>> crowds_of_stacks;
  std::vector<std::vector<Timeline::Stay>> under(crowds.size());
  for (const auto& [id, stays] : timeline.threads()) {
    for (const Timeline::Stay& stay : stays) {
      const StoredStack& stack = *stay.state().stack;
      const auto [known, added] = crowds_of_stacks.try_emplace(&stack);
      for (const auto& frame : std::span(stack.frames).first(added ? stack.frames.size() : 0)) {
        if (const auto index = indexes.find(frame->frame.function); index != indexes.end())
          known->second.insert(index->second);
      }
      for (const std::size_t index : known->second) {
        std::vector<Timeline::Stay>& list = under[index];
        if (!list.empty() && list.back().end == stay.first) {
          list.back().end = stay.end;
        } else {
          list.push_back(stay);
        }
      }
    }
  }
  return under;
}

/// How many threads there usually were before the present crowd gathered, if that is far fewer.
std::optional<int> usual_if_fewer(std::vector<int> counts, std::size_t crowd) {
  constexpr std::size_t fewest_samples = 5;
  const int few = (static_cast<int>(crowd) - static_cast<int>(smallest_crowd)) / 3;
  while (!counts.empty() && counts.back() > few) counts.pop_back();
  if (counts.size() < fewest_samples || quantile(counts, 0.75) > few) return std::nullopt;
  return quantile(std::move(counts), 0.5);
}

}  // namespace

Crowds crowds_by_function(const model::Snapshot& snapshot) {
  constexpr std::size_t most_crowds = 64;
  struct Found {
    const model::Frame* frame = nullptr;
    std::vector<int> ids;
    /// How many frames lie further out.
    std::size_t depth = 0;
  };
  std::map<std::string_view, Found> functions;
  for (const model::Thread& thread : snapshot.threads) {
    // The history may lack the stacks of running threads, and would then take any of them for unusual.
    if (thread.idle == true || !thread.wait) continue;
    for (std::size_t i = 0; i < thread.frames.size(); ++i) {
      const model::Frame& frame = thread.frames[i];
      if (frame.inlined || frame.function.empty()) continue;
      Found& found =
          functions.try_emplace(frame.function, Found{&frame, {}, thread.frames.size() - i}).first->second;
      if (found.ids.empty() || found.ids.back() != thread.id) found.ids.push_back(thread.id);
    }
  }
  std::vector<const Found*> ranked;
  for (const auto& [function, found] : functions) {
    if (found.ids.size() >= smallest_crowd && classify::is_application_frame(snapshot, *found.frame) &&
        !model::short_function_name(function).starts_with("std::")) {
      ranked.push_back(&found);
    }
  }
  // Of the functions that one crowd is under, the outermost that is unusual says what the work is.
  std::ranges::stable_sort(ranked, [](const Found* a, const Found* b) {
    return a->ids.size() != b->ids.size() ? a->ids.size() > b->ids.size() : a->depth < b->depth;
  });
  Crowds crowds;
  for (const Found* found : std::span(ranked).first(std::min(ranked.size(), most_crowds)))
    crowds.push_back({found->frame->function, found->ids});
  return crowds;
}

void tell_unusual(const Crowds& crowds, const Timeline& timeline, model::Dump& dump) {
  constexpr std::size_t most_lines = 8;
  constexpr std::size_t most_told = 2;
  const auto under = stays_under(crowds, timeline);
  std::set<int> told_threads;
  std::size_t told = 0;
  for (std::size_t i = 0; i < crowds.size() && told < most_told; ++i) {
    const std::vector<int>& ids = crowds[i].thread_ids;
    if (std::ranges::any_of(ids, [&](int id) { return told_threads.contains(id); })) continue;
    const std::optional<int> usual = usual_if_fewer(timeline.counts(under[i]), ids.size());
    if (!usual) continue;
    std::string sentence = wording::unusual_crowd_text(ids.size(), crowds[i].function, *usual);
    told_threads.insert(ids.begin(), ids.end());
    std::vector<model::Highlight>& lines = dump.highlights;
    if (lines.size() >= most_lines) {
      lines.front().summary += ' ' + sentence;
    } else {
      // After the first line, which says what they wait for.
      lines.insert(lines.begin() + static_cast<std::ptrdiff_t>(std::min(lines.size(), told + 1)),
                   {std::move(sentence), ids});
    }
    ++told;
  }
}

}  // namespace threadvitals::history
