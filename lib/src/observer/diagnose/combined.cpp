#include "observer/diagnose/combined.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "observer/classify/frames.hpp"
#include "observer/classify/place.hpp"
#include "observer/diagnose/summary.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/model/wait_graph.hpp"

namespace threadvitals::diagnose {
namespace {

using classify::Role;
using Line = Combined::Line;

void add_once(Dumps& dumps, const model::Dump* dump) {
  if (std::ranges::find(dumps, dump) == dumps.end()) dumps.push_back(dump);
}

std::vector<Combined::Finding> findings_told_once(std::span<const model::Dump* const> dumps) {
  std::vector<Combined::Finding> all;
  for (const model::Dump* dump : dumps) {
    for (const model::Finding& finding : dump->findings) all.push_back({dump, &finding, {}});
  }
  // Of the processes that share a listener, the one that sees most of its workers tells it best.
  std::ranges::stable_sort(all, {}, [](const Combined::Finding& each) {
    return std::pair(model::rank_of(each.finding->kind), -std::ssize(each.finding->worker_ids));
  });
  std::vector<Combined::Finding> told;
  std::map<std::pair<std::string, model::Cause>, std::size_t> first_with_cause;
  for (const Combined::Finding& each : all) {
    const model::Cause cause = model::cause_of(*each.finding);
    const auto [first, added] = first_with_cause.try_emplace({each.dump->snapshot.host, cause}, told.size());
    // What a hang does to a pool is news, whoever has told of its cause.
    if (added || !cause || !each.finding->pool.empty() || told[first->second].dump == each.dump) {
      told.push_back(each);
    } else {
      add_once(told[first->second].also_in, each.dump);
    }
  }
  return told;
}

std::set<int> threads_awaited_across(std::span<const model::Dump* const> dumps) {
  std::set<int> ids;
  for (const model::Dump* dump : dumps) {
    for (const model::Finding& finding : dump->findings) ids.insert(finding.root_thread_id);
    for (const model::Thread& thread : dump->snapshot.threads) {
      if (thread.idle == true || !should_be_short(thread) || thread.wait->owner_pids.empty()) continue;
      if (const model::Node next = awaited_by(dump->snapshot, {&dump->snapshot, &thread}))
        ids.insert(next->id);
    }
  }
  ids.erase(0);
  return ids;
}

/// Equal for threads that do the same, also in different processes. A server waits for everything in one
/// function, so that function's callers count too.
auto activity_key(const model::Snapshot& process, const model::Thread& thread) {
  constexpr std::size_t most_callers = 4;
  std::vector<std::string> callers = classify::callers_of(process, thread);
  callers.resize(std::min(callers.size(), most_callers));
  return std::tuple(model::name_without_number(process.process), classify::place_of(process, thread),
                    model::waits_for_lock(thread) ? classify::awaited_of(thread) : classify::Awaited(),
                    std::move(callers));
}
using ActivityKey = std::invoke_result_t<decltype(activity_key), model::Snapshot, model::Thread>;

bool has_thread_in_finding(std::span<const model::Dump* const> dumps, const model::Snapshot& process) {
  const auto is_its = [&](int id) { return model::thread_with_id(process, id) != nullptr; };
  return std::ranges::any_of(dumps, [&](const model::Dump* dump) {
    return std::ranges::any_of(dump->findings, [&](const model::Finding& finding) {
      return is_its(finding.root_thread_id) || std::ranges::any_of(finding.worker_ids, is_its) ||
             std::ranges::any_of(finding.thread_ids, is_its);
    });
  });
}

std::vector<std::vector<Line>> alike_lines(std::span<const model::Dump* const> dumps) {
  std::vector<Line> of_threads;
  std::vector<Line> of_processes;
  std::vector<Line> of_runtimes;
  for (const model::Dump* dump : dumps) {
    for (const model::Highlight& highlight : dump->highlights) {
      // Alone, a line with no threads only stands in for a summary with nothing to tell.
      if (highlight.thread_ids.empty() && dump->highlights.size() > 1)
        (highlight.about_runtime ? of_runtimes : of_processes).push_back({dump, &highlight});
      for (const int id : highlight.thread_ids) {
        const model::Thread* thread = model::thread_with_id(dump->snapshot, id);
        if (thread == nullptr) continue;
        if (thread->idle != true) of_threads.push_back({dump, &highlight, thread});
        break;
      }
    }
  }
  auto groups =
      grouped(of_threads, [](const Line& line) { return activity_key(line.dump->snapshot, *line.thread); });
  std::ranges::stable_sort(groups, {}, [](const std::vector<Line>& lines) {
    Crowd all{classify::role_of(lines.front().dump->snapshot, *lines.front().thread)};
    for (const Line& line : lines)
      all.threads.insert(all.threads.end(), line.highlight->thread_ids.size(), line.thread);
    return rank_of(all);
  });
  // What has happened to a process comes before where threads are.
  for (auto line = of_processes.rbegin(); line != of_processes.rend(); ++line)
    groups.insert(groups.begin(), {*line});
  // Another tool is named for the first of a runtime's processes, so that must be the one at fault.
  const auto blame = [&](const Line& line) {
    if (has_thread_in_finding(dumps, line.dump->snapshot)) return std::ptrdiff_t{-1};
    return std::ranges::find_if(
               groups,
               [&](const auto& lines) { return std::ranges::count(lines, line.dump, &Line::dump) > 0; }) -
           groups.begin();
  };
  auto topics =
      grouped(of_runtimes, [](const Line& line) { return classify::runtime_of(line.dump->snapshot); });
  for (std::vector<Line>& lines : topics)
    std::iter_swap(lines.begin(), std::ranges::min_element(lines, {}, blame));
  std::ranges::move(topics, std::back_inserter(groups));
  return groups;
}

bool is_at_rest(const model::Snapshot& process, const model::Thread& thread, const std::set<int>& awaited) {
  return !awaited.contains(thread.id) && classify::role_of(process, thread) >= Role::idle;
}

/// Equal for processes of which one can be shown for all. One that others wait for is like no other.
auto process_key(const model::Dump& dump, const std::set<int>& awaited) {
  const model::Snapshot& process = dump.snapshot;
  std::set<ActivityKey> activities;
  int awaited_pid = 0;
  for (const model::Thread& thread : process.threads) {
    if (awaited.contains(thread.id)) awaited_pid = process.pid;
    if (!is_at_rest(process, thread, awaited)) activities.insert(activity_key(process, thread));
  }
  std::vector<model::Kind> kinds(dump.findings.size());
  std::ranges::transform(dump.findings, kinds.begin(), &model::Finding::kind);
  return std::tuple(awaited_pid, std::move(kinds), std::move(activities));
}

}  // namespace

Combined combine(std::span<const model::Dump* const> dumps) {
  Combined all{.findings = findings_told_once(dumps),
               .lines = alike_lines(dumps),
               .awaited_thread_ids = threads_awaited_across(dumps)};
  const std::set<int>& awaited = all.awaited_thread_ids;

  Dumps busy;
  for (const Combined::Finding& told : all.findings) {
    add_once(busy, told.dump);
    for (const model::Dump* dump : told.also_in) add_once(busy, dump);
  }
  for (const model::Dump* dump : dumps) {
    if (std::ranges::any_of(awaited,
                            [&](int id) { return model::thread_with_id(dump->snapshot, id) != nullptr; }))
      add_once(busy, dump);
  }
  for (const std::vector<Line>& group : all.lines) {
    for (const Line& line : group) {
      if (line.thread != nullptr) add_once(busy, line.dump);
    }
  }
  for (const model::Dump* dump : dumps) {
    const model::Snapshot& process = dump->snapshot;
    if (process.threads.empty() || std::ranges::count(busy, dump) > 0) continue;
    const bool at_rest = std::ranges::all_of(
        process.threads, [&](const model::Thread& thread) { return is_at_rest(process, thread, awaited); });
    (at_rest && process.unchecked.empty() ? all.idle : busy).push_back(dump);
  }

  for (const model::Dump* dump : busy) {
    all.other_idle_threads += std::ranges::count_if(dump->snapshot.threads, [&](const model::Thread& thread) {
      return !awaited.contains(thread.id) && classify::role_of(dump->snapshot, thread) == Role::idle;
    });
  }
  all.busy = grouped(busy, [&](const model::Dump* dump) { return process_key(*dump, awaited); });
  return all;
}

}  // namespace threadvitals::diagnose
