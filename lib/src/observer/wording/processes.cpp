#include "observer/wording/processes.hpp"

#include <algorithm>
#include <functional>

#include "observer/diagnose/crowds.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::wording {
namespace {

using diagnose::Dumps;

/// Its title in quotes, or the name that a forked worker has given its main thread; else nothing.
std::string quoted_title(const model::Snapshot& process) {
  if (!process.title.empty()) return '"' + process.title + '"';
  const model::Thread* first = model::thread_with_id(process, process.pid);
  return first == nullptr || process.process.starts_with(first->name) ? "" : '"' + first->name + '"';
}

/// Their titles, or else their names, with a count for those that are alike.
std::string titles_text(std::span<const model::Dump* const> dumps, std::size_t most) {
  std::vector<std::string> all;
  for (const model::Dump* dump : dumps) {
    const model::Snapshot& process = dump->snapshot;
    const std::string title = quoted_title(process);
    all.push_back(!title.empty()      ? title
                  : dumps.size() == 1 ? process.process
                                      : model::name_without_number(process.process));
  }
  // A server gives like workers titles that differ only in a port or a number.
  const auto groups = diagnose::grouped(all, [](std::string title) {
    std::erase_if(title, [](char c) { return c >= '0' && c <= '9'; });
    return title;
  });
  std::string text;
  for (std::size_t i = 0; i < std::min(groups.size(), most); ++i) {
    const std::vector<std::string>& titles = groups[i];
    const bool equal = std::ranges::adjacent_find(titles, std::not_equal_to()) == titles.end();
    text += (i == 0 ? "" : ", ") + titles.front() + (equal ? "" : " and the like");
    if (groups.size() > 1 && titles.size() > 1) text += " (" + std::to_string(titles.size()) + ')';
  }
  return groups.size() > most ? text + ", and " + model::count_text(groups.size() - most, "more kind") : text;
}

Dumps dumps_of(std::span<const std::vector<diagnose::Combined::Line>> groups) {
  Dumps dumps;
  for (const auto& lines : groups) {
    for (const diagnose::Combined::Line& line : lines) {
      if (std::ranges::count(dumps, line.dump) == 0) dumps.push_back(line.dump);
    }
  }
  return dumps;
}

std::string idle_line_text(const Dumps& idle, std::size_t threads) {
  constexpr std::size_t most_titles = 12;
  const std::string rest = model::count_text(threads, "thread") + (threads == 1 ? " is idle." : " are idle.");
  if (idle.empty()) return threads == 0 ? "" : rest;
  return std::to_string(idle.size()) + (idle.size() == 1 ? " process is idle: " : " processes are idle: ") +
         titles_text(idle, most_titles) + '.' + (threads == 0 ? "" : " In the rest, " + rest);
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

std::string without_findings_text(const std::set<std::string>& services) {
  constexpr std::size_t most_names = 12;
  std::string text = "No findings in " + model::count_text(services.size(), "service") + ": ";
  std::size_t named = 0;
  for (auto name = services.begin(); name != services.end() && named < most_names; ++name)
    text += (named++ == 0 ? "" : ", ") + *name;
  return text +
         (named < services.size() ? ", and " + std::to_string(services.size() - named) + " more." : ".");
}

std::vector<std::string> summary_lines(const diagnose::Combined& combined) {
  const std::string idle_line = idle_line_text(combined.idle, combined.other_idle_threads);
  const std::size_t room = idle_line.empty() ? 8 : 7;
  const std::span groups(combined.lines);
  const std::size_t told = groups.size() <= room ? groups.size() : room - 1;
  std::vector<std::string> summary;
  for (std::size_t i = 0; i < told; ++i) {
    const Dumps dumps = dumps_of(groups.subspan(i, 1));
    summary.push_back(processes_text(dumps) + (dumps.size() == 1 ? ": " : " are alike. In the first: ") +
                      groups[i].front().highlight->summary);
  }
  if (told < groups.size())
    summary.push_back("There is more to tell of " + processes_text(dumps_of(groups.subspan(told))) + '.');
  if (!idle_line.empty()) summary.push_back(idle_line);
  if (summary.empty() && !combined.busy.empty() && !combined.busy[0][0]->highlights.empty())
    summary.push_back(combined.busy[0][0]->highlights.front().summary);
  return summary;
}

}  // namespace threadvitals::wording
