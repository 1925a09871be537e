#include "observer/render/text_threads.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "observer/model/crash.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/text_stack.hpp"
#include "observer/render/text_thread_line.hpp"
#include "observer/wording/threads.hpp"

namespace threadvitals::render {
namespace {

using Ink = TextPage::Ink;
using Threads = std::vector<const model::Thread*>;

/// A page that folds shows no more stacks than this.
constexpr std::size_t most_stacks = 10;

/// "BLOCKED (mutex) in futex".
std::string state_text(const model::Thread& thread) {
  std::string text = model::spelled(thread.state, model::thread_state_names);
  if (thread.wait) {
    text += " (" + model::spelled(thread.wait->kind, model::wait_kind_names) + ')';
    if (!thread.wait->system_call.empty()) text += " in " + thread.wait->system_call;
  }
  if (model::is_stopped(thread.kernel_state)) text += ", stopped";
  if (thread.kernel_state == model::KernelState::uninterruptible) text += ", uninterruptible";
  return text;
}

using StackKey = std::tuple<std::string, std::vector<std::uint64_t>, std::string>;

StackKey stack_key(const model::Thread& thread) {
  std::vector<std::uint64_t> addresses;
  addresses.reserve(thread.frames.size());
  for (const model::Frame& frame : thread.frames) addresses.push_back(frame.address);
  // A running thread is somewhere else in the same function at every look.
  if (!thread.wait && !addresses.empty() && !thread.frames[0].function.empty()) {
    addresses[0] = std::hash<std::string>()(thread.frames[0].function) + thread.frames[0].line;
  }
  return {state_text(thread), std::move(addresses), thread.stack_problem};
}

struct SameStack {
  Threads threads;
  bool idle = false;
  /// The place of the first finding or line of the summary that tells of any of them.
  std::size_t rank = std::numeric_limits<std::size_t>::max();
};

/// The threads that others depend on: those in a cycle, at the root of a finding, or with a lock.
std::set<int> key_threads(const model::Dump& dump, std::set<int> ids) {
  for (const model::Finding& finding : dump.findings) {
    ids.insert(finding.root_thread_id);
    if (finding.kind == model::Kind::deadlock)
      ids.insert(finding.thread_ids.begin(), finding.thread_ids.end());
  }
  for (const model::Thread& thread : dump.snapshot.threads) {
    if (thread.wait && thread.idle != true) ids.insert(thread.wait->owner_id);
  }
  return ids;
}

std::unordered_map<int, std::size_t> ranks_of_threads(const model::Dump& dump, const std::set<int>& awaited) {
  std::unordered_map<int, std::size_t> ranks;
  std::size_t rank = 0;
  const auto add = [&](const std::vector<int>& ids) {
    for (const int id : ids) {
      // The summary tells of a holder in the line of its waiters.
      const model::Thread* thread = model::thread_with_id(dump.snapshot, id);
      while (thread != nullptr && ranks.emplace(thread->id, rank).second)
        thread = model::owner_of(dump.snapshot, *thread);
    }
    ++rank;
  };
  for (const model::Finding& finding : dump.findings) add(finding.thread_ids);
  for (const model::Finding& finding : dump.findings) add(finding.waiting_thread_ids);
  add({awaited.begin(), awaited.end()});
  for (const model::Highlight& highlight : dump.highlights) add(highlight.thread_ids);
  return ranks;
}

void write_same_stack(TextPage& page, const model::Snapshot& snapshot, Threads threads,
                      const std::set<int>& key_ids) {
  constexpr std::ptrdiff_t usual_lines = 3, most_lines = 8;
  page.heading(model::count_text(threads.size(), "thread") + ' ' + state_text(*threads.front()));
  const auto is_key = [&](const model::Thread* thread) { return key_ids.contains(thread->id); };
  auto lines =
      static_cast<std::size_t>(std::clamp(std::ranges::count_if(threads, is_key), usual_lines, most_lines));
  if (page.folds() && threads.size() > lines + 1) {
    std::ranges::stable_sort(threads, std::greater(), [&](const model::Thread* thread) {
      return std::tuple(is_key(thread), thread->task_seconds, model::seconds_asleep(*thread));
    });
  } else {
    lines = threads.size();
  }
  for (const model::Thread* thread : std::span(threads).first(lines))
    write_thread_line(page, snapshot, *thread);
  if (const auto rest = std::span(threads).subspan(lines); !rest.empty()) {
    page.line("  and " + std::to_string(rest.size()) + " more: " + wording::names_text(rest, false),
              Ink::faint);
    page.note_folded();
  }
  write_stack(page, snapshot, *threads.front());
}

/// One line for each place that these threads are in, with no stacks.
void write_places(TextPage& page, const model::Snapshot& snapshot, std::span<const SameStack> groups,
                  const std::string& what) {
  constexpr std::size_t most_places = 6;
  if (groups.empty()) return;
  page.note_folded();
  std::map<classify::Place, Threads> by_place;
  std::size_t total = 0;
  for (const SameStack& group : groups) {
    Threads& threads = by_place[classify::place_of(snapshot, *group.threads.front())];
    threads.insert(threads.end(), group.threads.begin(), group.threads.end());
    total += group.threads.size();
  }
  std::vector<std::pair<classify::Place, Threads>> places(by_place.begin(), by_place.end());
  std::ranges::stable_sort(places, std::greater(), [](const auto& place) { return place.second.size(); });

  page.heading(model::count_text(total, "thread") + ' ' + what);
  for (const auto& [place, threads] : std::span(places).first(std::min(places.size(), most_places))) {
    page.add("  ").line(wording::subject_text(threads, "is ", "are ") + wording::place_text(place));
    total -= threads.size();
  }
  if (total > 0) page.line("  and " + std::to_string(total) + " more", Ink::faint);
}

std::string samples_text(std::size_t count, std::size_t total) {
  const double share = static_cast<double>(count) / static_cast<double>(total);
  return model::count_text(count, "sample") + " (" + model::decimal_text(share * 100, 1) + "%) ";
}

}  // namespace

std::string thread_list(TextPage& page, const model::Snapshot& snapshot, std::span<const int> ids) {
  const std::size_t listed = page.folds() ? std::min<std::size_t>(ids.size(), 6) : ids.size();
  std::string list;
  for (const int id : ids.first(listed)) {
    const model::Thread* thread = model::thread_with_id(snapshot, id);
    list +=
        (list.empty() ? "" : ", ") + (thread != nullptr ? model::thread_text(*thread) : std::to_string(id));
  }
  if (listed == ids.size()) return list;
  page.note_folded();
  return list + ", and " + std::to_string(ids.size() - listed) + " more";
}

void write_threads(TextPage& page, const model::Dump& dump, const std::set<int>& awaited) {
  const model::Snapshot& snapshot = dump.snapshot;
  const auto ranks = ranks_of_threads(dump, awaited);
  std::vector<SameStack> groups;
  std::map<std::pair<bool, StackKey>, std::size_t> group_of;
  std::vector<int> own;
  for (const model::Thread& thread : snapshot.threads) {
    if (model::has_crashed(snapshot, thread)) {
      write_same_stack(page, snapshot, {&thread}, {});
      continue;
    }
    const auto rank = ranks.find(thread.id);
    const bool in_finding = rank != ranks.end() && rank->second < dump.findings.size();
    const bool at_rest = !in_finding && model::is_observer_at_rest(snapshot, thread);
    if (at_rest && page.folds()) {
      own.push_back(thread.id);
      continue;
    }
    const bool idle = at_rest || (thread.idle == true && !in_finding && !awaited.contains(thread.id));
    const auto [entry, added] = group_of.emplace(std::pair(idle, stack_key(thread)), groups.size());
    if (added) groups.push_back({.idle = idle});
    SameStack& group = groups[entry->second];
    group.threads.push_back(&thread);
    if (rank != ranks.end()) group.rank = std::min(group.rank, rank->second);
  }
  std::ranges::stable_sort(groups, {}, [](const SameStack& group) {
    return std::tuple(group.idle, group.rank, group.threads.size());
  });

  const std::span<const SameStack> all = groups;
  const auto busy = static_cast<std::size_t>(std::ranges::count(all, false, &SameStack::idle));
  const std::size_t shown = page.folds() ? std::min(busy, most_stacks) : all.size();
  const std::set<int> key_ids = key_threads(dump, awaited);
  for (const SameStack& group : all.first(shown)) write_same_stack(page, snapshot, group.threads, key_ids);
  if (!page.folds()) return;
  write_places(page, snapshot, all.subspan(shown, busy - shown), "with other stacks");
  write_places(page, snapshot, all.subspan(busy), "idle");
  if (own.empty()) return;
  page.note_folded();
  page.heading(model::count_text(own.size(), "thread") + " of threadvitals");
  page.line("  " + thread_list(page, snapshot, own));
}

void write_profile(TextPage& page, std::span<const model::Dump> dumps) {
  struct Stack {
    const model::Snapshot* snapshot = nullptr;
    const model::Thread* example = nullptr;
    std::size_t count = 0;
  };
  std::map<StackKey, Stack> by_key;
  std::size_t total = 0, idle = 0, rarer = 0;
  for (const model::Dump& dump : dumps) {
    for (const model::Thread& thread : dump.snapshot.threads) {
      ++total;
      if (page.folds() && thread.idle == true) {
        ++idle;
      } else {
        ++by_key.emplace(stack_key(thread), Stack{&dump.snapshot, &thread}).first->second.count;
      }
    }
  }
  std::vector<Stack> stacks;
  stacks.reserve(by_key.size());
  for (const auto& [key, stack] : by_key) stacks.push_back(stack);
  std::ranges::stable_sort(stacks, std::greater(), &Stack::count);
  for (; page.folds() && stacks.size() > most_stacks; stacks.pop_back()) rarer += stacks.back().count;

  for (const Stack& stack : stacks) {
    page.heading(samples_text(stack.count, total) + state_text(*stack.example));
    page.add("  such as ").line(model::thread_text(*stack.example), Ink::name);
    write_stack(page, *stack.snapshot, *stack.example);
  }
  if (rarer > 0) page.heading(samples_text(rarer, total) + "with rarer stacks");
  if (idle > 0) page.heading(samples_text(idle, total) + "of idle threads");
  if (rarer + idle > 0) page.note_folded();
}

}  // namespace threadvitals::render
