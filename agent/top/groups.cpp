#include "top/groups.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "observer/classify/place.hpp"
#include "observer/classify/role.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/text_threads.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::agent {
namespace {

std::size_t& count_for(TopGroup& group, const model::Snapshot& snapshot, const model::Thread& thread) {
  const classify::Role role = classify::role_of(snapshot, thread);
  if (role == classify::Role::unread || role == classify::Role::exited) return group.waiting;
  if (role == classify::Role::idle) return group.idle;
  if (waits_for_lock(thread)) return group.at_locks;
  return thread.state == model::ThreadState::runnable ? group.running : group.waiting;
}

std::string awaited_word(const model::Snapshot& snapshot, const model::Thread& thread) {
  if (model::is_stopped(thread.kernel_state)) return "stopped";
  if (snapshot.frozen) return "frozen";
  if (!thread.wait) return thread.state == model::ThreadState::runnable ? "running" : "asleep";
  const model::Wait& wait = *thread.wait;
  if (model::is_lock(wait.kind)) return wording::awaited_text(thread);
  const bool named_by_call = !(wait.kind == model::WaitKind::sleep && wait.timed) &&
                             !wait.system_call.empty() && !wait.system_call.starts_with("futex");
  return named_by_call ? wait.system_call : model::spelled(wait.kind, model::wait_kind_names);
}

/// "9 handle_request (g_db, 41 s); 3 wait_for_work (condition)". The function comes first, as what is cut
/// off on a narrow screen should matter least.
std::string places_text(const TopGroup& group) {
  constexpr std::size_t most_places = 3;
  struct Place {
    std::string function;
    std::string awaited;
    bool idle = false;
    std::size_t threads = 0;
    double longest_wait = 0;
  };
  const model::Snapshot& snapshot = group.dump->snapshot;
  std::map<std::tuple<std::string, std::string, bool>, std::size_t> index;
  std::vector<Place> places;
  for (const model::Thread* thread : group.threads) {
    Place place{classify::location_of(snapshot, *thread).function, awaited_word(snapshot, *thread),
                thread->idle == true};
    if (thread->wait && thread->frames.empty()) place.function = "no stack";
    const auto [entry, added] = index.try_emplace({place.function, place.awaited, place.idle}, places.size());
    if (added) places.push_back(std::move(place));
    Place& known = places[entry->second];
    ++known.threads;
    known.longest_wait = std::max(known.longest_wait, model::seconds_asleep(*thread));
  }
  std::ranges::stable_sort(places, std::greater(),
                           [](const Place& place) { return std::pair(!place.idle, place.threads); });

  std::string text;
  for (const Place& place : std::span(places).first(std::min(places.size(), most_places))) {
    const std::string detail =
        place.awaited +
        (!place.idle && place.longest_wait >= 1 ? ", " + model::duration_text(place.longest_wait) : "");
    if (!text.empty()) text += "; ";
    if (places.size() > 1) text += std::to_string(place.threads) + ' ';
    text += place.function.empty() ? detail : place.function + " (" + detail + ')';
  }
  return places.size() > most_places
             ? text + "; and " + model::count_text(places.size() - most_places, "more place")
             : text;
}

render::InkedText count_cell(std::size_t count, Ink ink) {
  return inked(std::to_string(count), count == 0 ? Ink::faint : ink);
}

}  // namespace

std::vector<TopGroup> groups_of(const Reading& reading) {
  std::vector<TopGroup> groups;
  for (const ProcessReading& process : reading.processes) {
    const model::Snapshot& snapshot = process.dump->snapshot;
    std::set<int> in_findings;
    for (const model::Finding& finding : process.dump->findings) {
      in_findings.insert(finding.thread_ids.begin(), finding.thread_ids.end());
      in_findings.insert(finding.root_thread_id);
    }
    std::map<std::string, TopGroup> by_name;
    for (const model::Thread& thread : snapshot.threads) {
      TopGroup& group = by_name[classify::group_of(thread)];
      group.threads.push_back(&thread);
      ++count_for(group, snapshot, thread);
      if (const auto cpu = process.cpu_by_thread.find(thread.id); cpu != process.cpu_by_thread.end())
        group.cpu += cpu->second;
      group.in_finding = group.in_finding || in_findings.contains(thread.id);
    }
    for (auto& [name, group] : by_name) {
      group.key = {snapshot.pid, name};
      group.dump = process.dump.get();
      groups.push_back(std::move(group));
    }
  }
  std::ranges::stable_sort(groups, std::greater(), [](const TopGroup& group) {
    return std::tuple(group.in_finding, std::lround(group.cpu * 100), group.at_locks,
                      group.threads.size() - group.idle);
  });
  return groups;
}

Lines group_table(const std::vector<TopGroup>& groups, std::size_t widest_name) {
  std::vector<Column> columns{{"GROUP", false, widest_name},
                              {"THREADS"},
                              {"CPU%"},
                              {"RUN"},
                              {"LOCK"},
                              {"WAIT"},
                              {"IDLE"},
                              {"WHERE", false}};
  const bool several =
      std::ranges::any_of(groups, [&](const TopGroup& group) { return group.dump != groups.front().dump; });
  if (several) columns.insert(columns.begin(), Column{"PID"});
  Lines rows;
  for (const TopGroup& group : groups) {
    Line row{inked(group.key.second, group.in_finding ? Ink::alarm : Ink::name),
             count_cell(group.threads.size(), Ink::plain),
             count_cell(static_cast<std::size_t>(std::lround(group.cpu * 100)), Ink::plain),
             count_cell(group.running, Ink::plain),
             count_cell(group.at_locks, Ink::caution),
             count_cell(group.waiting, Ink::plain),
             count_cell(group.idle, Ink::plain),
             inked(places_text(group), group.idle == group.threads.size() ? Ink::faint : Ink::plain)};
    if (several) row.insert(row.begin(), inked(std::to_string(group.key.first)));
    rows.push_back(std::move(row));
  }
  return table(columns, std::move(rows));
}

Lines group_stacks(const TopGroup& group, bool all) {
  std::set<int> ids;
  for (const model::Thread* thread : group.threads) {
    while (thread != nullptr && ids.insert(thread->id).second)
      thread = model::owner_of(group.dump->snapshot, *thread);
  }
  model::Dump dump =
      render::only_threads(*group.dump, [&](const model::Thread& thread) { return ids.contains(thread.id); });

  render::TextPage page({.colour = true, .all = all});
  page.add(group.key.second, Ink::name)
      .add(": " + model::count_text(group.threads.size(), "thread") + " of pid " +
           std::to_string(group.key.first));
  const std::size_t awaited = ids.size() - group.threads.size();
  page.line(awaited > 0 ? ", and " + model::count_text(awaited, "thread") + " that it waits for" : "");
  // A dump folds the stacks of idle threads away, but these were asked for.
  render::write_threads(page, dump, ids);
  return render::inked_lines(page.take());
}

}  // namespace threadvitals::agent
