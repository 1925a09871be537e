#include "observer/diagnose/combined.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/chain_text.hpp"
#include "observer/diagnose/wait_graph.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

/// Values with equal keys together, in the order of each key's first value.
template <class Value>
class Grouping {
 public:
  void add(const std::string& key, Value value) {
    const auto [entry, added] = index_.try_emplace(key, groups_.size());
    if (added) groups_.emplace_back();
    groups_[entry->second].push_back(std::move(value));
  }

  std::vector<std::vector<Value>> take() { return std::move(groups_); }

 private:
  std::map<std::string, std::size_t> index_;
  std::vector<std::vector<Value>> groups_;
};

/// Texts that differ only in a pid, a port or a worker's number say the same.
std::string without_digits(std::string text) {
  std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
  return text;
}

/// Its title in quotes, or the name that a forked worker has given its main thread; else nothing.
std::string quoted_title(const model::Snapshot& process) {
  if (!process.title.empty()) return '"' + process.title + '"';
  const model::Thread* first = model::thread_with_id(process, process.pid);
  return first == nullptr || process.process.starts_with(first->name) ? "" : '"' + first->name + '"';
}

/// Their titles, or else their names, with a count for those that are alike.
std::string titles_text(std::span<const model::Dump* const> dumps, std::size_t most) {
  Grouping<std::string> grouping;
  for (const model::Dump* dump : dumps) {
    const model::Snapshot& process = dump->snapshot;
    std::string title = quoted_title(process);
    if (title.empty())
      title = dumps.size() == 1 ? process.process : model::name_without_number(process.process);
    grouping.add(without_digits(title), title);
  }
  const auto groups = grouping.take();
  std::string text;
  for (std::size_t i = 0; i < std::min(groups.size(), most); ++i) {
    const std::vector<std::string>& titles = groups[i];
    const bool equal = std::ranges::adjacent_find(titles, std::not_equal_to()) == titles.end();
    text += (i == 0 ? "" : ", ") + titles.front() + (equal ? "" : " and the like");
    if (groups.size() > 1 && titles.size() > 1) text += " (" + std::to_string(titles.size()) + ')';
  }
  return groups.size() > most ? text + ", and " + model::count_text(groups.size() - most, "more kind") : text;
}

std::vector<Combined::Finding> findings_told_once(std::span<const model::Dump* const> dumps) {
  std::vector<Combined::Finding> all;
  for (const model::Dump* dump : dumps) {
    for (const model::Finding& finding : dump->findings) all.push_back({dump, &finding, {}});
  }
  std::ranges::stable_sort(all, model::is_graver,
                           [](const Combined::Finding& each) { return each.finding->kind; });
  std::vector<Combined::Finding> told;
  std::map<std::pair<std::string, int>, std::size_t> first_with_root;
  for (const Combined::Finding& each : all) {
    const int root = each.finding->root_thread_id;
    const auto [first, added] = first_with_root.try_emplace({each.dump->snapshot.host, root}, told.size());
    // What a hang does to a pool is news, whoever has told of its cause.
    if (added || root == 0 || !each.finding->pool.empty() || told[first->second].dump == each.dump) {
      told.push_back(each);
    } else if (Dumps& also_in = told[first->second].also_in; std::ranges::count(also_in, each.dump) == 0) {
      also_in.push_back(each.dump);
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
      if (const Node next = awaited_by(dump->snapshot, {&dump->snapshot, &thread})) ids.insert(next->id);
    }
  }
  ids.erase(0);
  return ids;
}

bool is_at_rest(const model::Snapshot& process, const model::Thread& thread, const std::set<int>& awaited) {
  return !awaited.contains(thread.id) &&
         (thread.idle == true || thread.kernel_state == model::KernelState::zombie ||
          model::is_observer_at_rest(process, thread));
}

/// Equal for threads that do the same, also in different processes. A server waits for everything in one
/// function, so that function's callers count too.
std::string doing_key(const model::Snapshot& process, const model::Thread& thread) {
  std::string key = model::name_without_number(process.process) + '\n' + place_text(process, thread);
  if (thread.wait && (model::is_lock(thread.wait->kind) || thread.wait->kind == model::WaitKind::file_lock))
    key += '\n' + awaited_text(thread);
  int callers = 5;
  for (auto frame = thread.frames.begin(); frame != thread.frames.end() && callers > 0; ++frame) {
    if (frame->function.empty() || !is_application_frame(process, *frame)) continue;
    key += '\n' + frame->function;
    --callers;
  }
  return key;
}

/// A line of one process's own summary, and the first thread that it is about, if any.
struct OwnLine {
  const model::Dump* dump = nullptr;
  const model::Highlight* highlight = nullptr;
  const model::Thread* thread = nullptr;
};

/// The lower, the more telling.
std::pair<int, std::ptrdiff_t> rank_of_lines(const std::vector<OwnLine>& lines) {
  std::ptrdiff_t threads = 0;
  for (const OwnLine& line : lines) threads += std::ssize(line.highlight->thread_ids);
  const model::Thread* thread = lines.front().thread;
  if (thread == nullptr) return {3, 0};
  if (should_be_short(*thread)) return {0, -threads};
  return {
      thread->kernel_state == model::KernelState::running && thread->cpu_share.value_or(1) >= 0.25 ? 1 : 2,
      -threads};
}

std::vector<std::vector<OwnLine>> alike_lines(std::span<const model::Dump* const> dumps) {
  Grouping<OwnLine> grouping;
  for (const model::Dump* dump : dumps) {
    for (const model::Highlight& highlight : dump->highlights) {
      if (highlight.thread_ids.empty()) {
        // Alone, such a line only stands in for a summary with nothing to tell.
        if (dump->highlights.size() > 1) grouping.add(without_digits(highlight.summary), {dump, &highlight});
        continue;
      }
      const model::Thread* thread = nullptr;
      for (auto id = highlight.thread_ids.begin(); id != highlight.thread_ids.end() && thread == nullptr;
           ++id)
        thread = model::thread_with_id(dump->snapshot, *id);
      if (thread != nullptr && thread->idle != true)
        grouping.add(doing_key(dump->snapshot, *thread), {dump, &highlight, thread});
    }
  }
  auto groups = grouping.take();
  std::ranges::stable_sort(groups, {}, rank_of_lines);
  return groups;
}

void add_once(Dumps& dumps, const model::Dump* dump) {
  if (std::ranges::find(dumps, dump) == dumps.end()) dumps.push_back(dump);
}

std::string shared_line_text(const std::vector<OwnLine>& lines) {
  Dumps dumps;
  for (const OwnLine& line : lines) add_once(dumps, line.dump);
  return processes_text(dumps) + (dumps.size() == 1 ? ": " : " are alike. In the first: ") +
         lines.front().highlight->summary;
}

std::string idle_line_text(const Dumps& idle, const Dumps& busy, const std::set<int>& awaited) {
  constexpr std::size_t most_titles = 12;
  std::size_t threads = 0;
  for (const model::Dump* dump : busy) {
    for (const model::Thread& thread : dump->snapshot.threads) {
      if (thread.idle == true && !awaited.contains(thread.id) &&
          !model::is_observer_at_rest(dump->snapshot, thread))
        ++threads;
    }
  }
  const std::string rest = model::count_text(threads, "thread") + (threads == 1 ? " is idle." : " are idle.");
  if (idle.empty()) return threads == 0 ? "" : rest;
  return std::to_string(idle.size()) + (idle.size() == 1 ? " process is idle: " : " processes are idle: ") +
         titles_text(idle, most_titles) + '.' + (threads == 0 ? "" : " In the rest, " + rest);
}

std::vector<std::string> summary_of_all(const std::vector<std::vector<OwnLine>>& groups,
                                        const std::string& idle_line) {
  const std::size_t room = idle_line.empty() ? 8 : 7;
  std::vector<std::string> summary;
  Dumps untold;
  for (const std::vector<OwnLine>& lines : groups) {
    if (groups.size() <= room || summary.size() + 1 < room) {
      summary.push_back(shared_line_text(lines));
    } else {
      for (const OwnLine& line : lines) add_once(untold, line.dump);
    }
  }
  if (!untold.empty()) summary.push_back("There is more to tell of " + processes_text(untold) + '.');
  if (!idle_line.empty()) summary.push_back(idle_line);
  return summary;
}

/// Equal for processes of which one can be shown for all.
std::string process_key(const model::Dump& dump, const std::set<int>& awaited) {
  const model::Snapshot& process = dump.snapshot;
  std::set<std::string> doings;
  const model::Thread* previous = nullptr;
  for (const model::Thread& thread : process.threads) {
    if (is_at_rest(process, thread, awaited)) continue;
    if (awaited.contains(thread.id)) return std::to_string(process.pid);
    const bool as_before = previous != nullptr && !thread.frames.empty() &&
                           std::ranges::equal(thread.frames, previous->frames, {}, &model::Frame::address,
                                              &model::Frame::address);
    if (!as_before) doings.insert(doing_key(process, thread));
    previous = &thread;
  }
  std::string key;
  for (const model::Finding& finding : dump.findings) key += model::name_of(finding.kind);
  for (const std::string& doing : doings) key += '\n' + doing;
  return key;
}

}  // namespace

std::string processes_text(std::span<const model::Dump* const> dumps) {
  constexpr std::size_t most_titles = 3, most_pids = 6;
  if (dumps.size() == 1) {
    const model::Snapshot& process = dumps.front()->snapshot;
    const std::string title = quoted_title(process);
    return process.process + " (pid " + std::to_string(process.pid) + (title.empty() ? "" : ", " + title) +
           ')';
  }
  std::string text =
      std::to_string(dumps.size()) + " processes (" + titles_text(dumps, most_titles) + "; pids ";
  for (std::size_t i = 0; i < std::min(dumps.size(), most_pids); ++i)
    text += (i == 0 ? "" : ", ") + std::to_string(dumps[i]->snapshot.pid);
  return text + (dumps.size() > most_pids ? ", and more)" : ")");
}

Combined combine(std::span<const model::Dump* const> dumps) {
  Combined all{.findings = findings_told_once(dumps), .awaited_thread_ids = threads_awaited_across(dumps)};
  const std::set<int>& awaited = all.awaited_thread_ids;
  const auto lines = alike_lines(dumps);

  Dumps busy, idle;
  for (const Combined::Finding& told : all.findings) {
    add_once(busy, told.dump);
    for (const model::Dump* dump : told.also_in) add_once(busy, dump);
  }
  for (const model::Dump* dump : dumps) {
    if (std::ranges::any_of(awaited,
                            [&](int id) { return model::thread_with_id(dump->snapshot, id) != nullptr; }))
      add_once(busy, dump);
  }
  for (const std::vector<OwnLine>& group : lines) {
    for (const OwnLine& line : group) {
      if (line.thread != nullptr) add_once(busy, line.dump);
    }
  }
  for (const model::Dump* dump : dumps) {
    const model::Snapshot& process = dump->snapshot;
    if (process.threads.empty() || std::ranges::count(busy, dump) > 0) continue;
    const bool at_rest = std::ranges::all_of(
        process.threads, [&](const model::Thread& thread) { return is_at_rest(process, thread, awaited); });
    (at_rest && process.unchecked.empty() ? idle : busy).push_back(dump);
  }

  all.summary = summary_of_all(lines, idle_line_text(idle, busy, awaited));
  if (all.summary.empty() && !busy.empty() && !busy.front()->highlights.empty())
    all.summary = {busy.front()->highlights.front().summary};
  Grouping<const model::Dump*> alike;
  for (const model::Dump* dump : busy) alike.add(process_key(*dump, awaited), dump);
  all.busy = alike.take();
  return all;
}

}  // namespace threadvitals::diagnose
