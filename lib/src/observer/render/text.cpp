#include "observer/render/text.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>
#include <vector>

#include "observer/diagnose/combined.hpp"
#include "observer/diagnose/summary.hpp"
#include "observer/model/crash.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/history_text.hpp"
#include "observer/render/text_pools.hpp"
#include "observer/render/text_stack.hpp"
#include "observer/render/text_threads.hpp"
#include "observer/wording/processes.hpp"

namespace threadvitals::render {
namespace {

using Ink = TextPage::Ink;

std::string process_text(const model::Snapshot& snapshot) {
  return snapshot.process + " (pid " + std::to_string(snapshot.pid) + ')' +
         (snapshot.host.empty() ? "" : " on " + snapshot.host) + " at " + model::time_text(snapshot.time) +
         (snapshot.crash ? ", ended by " + model::crash_text(*snapshot.crash) : "");
}

/// ": 34 threads", or what else is counted, and then the process's title.
std::string contents_text(const model::Snapshot& snapshot, const std::string& count) {
  return ": " + count + (snapshot.title.empty() ? "" : ", \"" + snapshot.title + '"');
}

std::string dump_heading(const model::Snapshot& snapshot) {
  return process_text(snapshot) +
         contents_text(snapshot, model::count_text(snapshot.threads.size(), "thread"));
}

std::string profile_heading(std::span<const model::Dump> dumps) {
  const model::Snapshot& last = dumps.back().snapshot;
  const double seconds = model::seconds_between(dumps.front().snapshot.time, last.time);
  return process_text(last) + contents_text(last, model::count_text(dumps.size(), "dump") + " over " +
                                                      model::duration_text(seconds));
}

void write_finding(TextPage& page, const model::Snapshot& snapshot, const model::Finding& finding,
                   const std::string& where) {
  page.add("  ").add(model::name_of(finding.kind), Ink::alarm).sentences(": " + where + finding.summary);
  if (finding.waiting_thread_ids.empty()) return;
  page.add("    ").sentences("Waiting behind it: " + thread_list(page, snapshot, finding.waiting_thread_ids));
}

void write_opening(TextPage& page, const model::Dump& dump) {
  page.heading("Findings");
  if (dump.findings.empty() && dump.snapshot.unchecked.empty()) page.line("  none");
  for (const model::Finding& finding : dump.findings) write_finding(page, dump.snapshot, finding, "");
  if (!dump.snapshot.unchecked.empty()) {
    page.add("  ").sentences("not checked for deadlock or starvation: " + dump.snapshot.unchecked,
                             Ink::caution);
  }
  if (!dump.highlights.empty()) page.heading("Summary");
  for (const model::Highlight& highlight : dump.highlights) page.add("  ").sentences(highlight.summary);
  if (!dump.snapshot.notes.empty() || !dump.hints.empty()) page.heading("Notes");
  for (const std::string& note : dump.snapshot.notes) page.add("  ").sentences(note, Ink::caution);
  for (const std::string& hint : dump.hints) page.add("  ").sentences(hint);
}

/// Each distinct remark, with the processes that it is made of.
class Remarks {
 public:
  void add(const std::string& text, const model::Dump* dump) {
    auto remark = std::ranges::find(remarks_, text, &Remark::first);
    if (remark == remarks_.end()) remark = remarks_.insert(remark, Remark(text, diagnose::Dumps()));
    remark->second.push_back(dump);
  }

  bool empty() const { return remarks_.empty(); }

  void write(TextPage& page, const std::string& lead, Ink ink) const {
    const std::size_t shown = page.folds() ? std::min<std::size_t>(remarks_.size(), 4) : remarks_.size();
    for (const auto& [text, dumps] : std::span(remarks_).first(shown))
      page.add("  ").sentences(
          std::string(lead).append(wording::processes_text(dumps)).append(": ").append(text), ink);
    if (shown == remarks_.size()) return;
    page.line("  and " + std::to_string(remarks_.size() - shown) + " more", ink);
    page.note_folded();
  }

 private:
  using Remark = std::pair<std::string, diagnose::Dumps>;
  std::vector<Remark> remarks_;
};

void write_common_findings(TextPage& page, const diagnose::Dumps& dumps, const diagnose::Combined& combined) {
  constexpr std::size_t most_findings = 8;
  Remarks unchecked;
  for (const model::Dump* dump : dumps) {
    if (!dump->snapshot.unchecked.empty()) unchecked.add(dump->snapshot.unchecked, dump);
  }
  page.heading("Findings");
  const std::span findings(combined.findings);
  if (findings.empty() && unchecked.empty()) page.line("  none");
  const std::size_t shown = page.folds() ? std::min(findings.size(), most_findings) : findings.size();
  for (const auto& [dump, finding, also_in] : findings.first(shown)) {
    write_finding(page, dump->snapshot, *finding, "In " + wording::processes_text(std::array{dump}) + ": ");
    if (!also_in.empty()) page.add("    ").sentences("It also holds up " + wording::processes_text(also_in));
  }
  if (shown < findings.size()) {
    page.line("  and " + model::count_text(findings.size() - shown, "more finding"), Ink::alarm);
    page.note_folded();
  }
  unchecked.write(page, "not checked for deadlock or starvation: ", Ink::caution);
}

void write_common_opening(TextPage& page, const diagnose::Dumps& dumps, const diagnose::Combined& combined) {
  write_common_findings(page, dumps, combined);
  Remarks notes, hints;
  for (const model::Dump* dump : dumps) {
    for (const std::string& note : dump->snapshot.notes) notes.add(note, dump);
    for (const std::string& hint : dump->hints) hints.add(hint, dump);
  }
  const std::vector<std::string> summary = wording::summary_lines(combined);
  if (!summary.empty()) page.heading("Summary");
  for (const std::string& line : summary) page.add("  ").sentences(line);
  if (!notes.empty() || !hints.empty()) page.heading("Notes");
  notes.write(page, "", Ink::caution);
  hints.write(page, "", Ink::plain);
}

std::string common_heading(const diagnose::Dumps& dumps) {
  const model::Snapshot& first = dumps.front()->snapshot;
  std::size_t threads = 0;
  bool one_host = !first.host.empty();
  for (const model::Dump* dump : dumps) {
    threads += dump->snapshot.threads.size();
    one_host = one_host && dump->snapshot.host == first.host;
  }
  return std::to_string(dumps.size()) + " processes" + (one_host ? " on " + first.host : "") + " at " +
         model::time_text(first.time) + ": " + model::count_text(threads, "thread");
}

/// One process stands for those that are alike.
void write_busy_processes(TextPage& page, const diagnose::Combined& combined, std::size_t total) {
  constexpr std::size_t most_processes = 6;
  diagnose::Dumps left_out;
  std::size_t shown = 0;
  for (const diagnose::Dumps& alike : combined.busy) {
    if (shown == most_processes) {
      left_out.insert(left_out.end(), alike.begin(), alike.end());
      continue;
    }
    ++shown;
    page.heading(dump_heading(alike.front()->snapshot));
    if (alike.size() > 1)
      page.add("  ").sentences("In the same places: " + wording::processes_text(std::span(alike).subspan(1)));
    write_pools(page, alike.front()->snapshot);
    write_threads(page, *alike.front(), combined.awaited_thread_ids);
  }
  if (!left_out.empty()) page.heading("Not idle, and not shown: " + wording::processes_text(left_out));
  if (shown < total) page.note_folded();
}

/// A page that folds has only those with a finding's first worker or its root, since the rest are alike.
void write_processes_at_fault(TextPage& page, const model::Dump& dump) {
  for (const model::Snapshot* process : diagnose::processes_at_fault(dump)) {
    const auto is_its = [&](int id) { return model::thread_with_id(*process, id) != nullptr; };
    std::set<int> at_fault;
    bool is_first = false;
    for (const model::Finding& finding : dump.findings) {
      at_fault.insert(finding.root_thread_id);
      at_fault.insert(finding.worker_ids.begin(), finding.worker_ids.end());
      is_first = is_first || is_its(finding.root_thread_id) ||
                 (!finding.worker_ids.empty() && is_its(finding.worker_ids.front()));
    }
    if (page.folds() && !is_first) {
      page.note_folded();
      continue;
    }
    page.heading(process->process + " (pid " + std::to_string(process->pid) + ")" +
                 contents_text(*process, model::count_text(process->threads.size(), "thread")));
    write_threads(page, {*process}, at_fault);
  }
}

std::string finished(TextPage& page, std::span<const model::Dump* const> dumps) {
  page.explain_folding();
  write_unnamed_modules(page, dumps);
  return page.take();
}

}  // namespace

std::string text(const model::Dump& dump, Style style) {
  TextPage page(style);
  page.line(dump_heading(dump.snapshot), Ink::bold);
  write_opening(page, dump);
  write_pools(page, dump.snapshot);
  write_threads(page, dump);
  write_processes_at_fault(page, dump);
  return finished(page, std::array{&dump});
}

std::string text(const model::Incident& incident, Style style) {
  const model::Snapshot& snapshot = incident.dump.snapshot;
  TextPage page(style);
  page.line("Incident " + incident.entry.id, Ink::bold);
  page.line(dump_heading(snapshot));
  if (const auto& start = incident.entry.process_start_time)
    page.line("The process started at " + model::time_text(*start));
  write_opening(page, incident.dump);
  if (incident.exhaustion) write_exhaustion(page, *incident.exhaustion, snapshot);
  write_pools(page, snapshot);
  if (incident.stillness) {
    const std::vector<int>& still = incident.stillness->thread_ids;
    page.heading(std::to_string(still.size()) + " of " +
                 model::count_text(snapshot.threads.size(), "thread") + " did not move in the next " +
                 model::duration_text(incident.stillness->seconds));
    if (!still.empty()) page.line("  " + thread_list(page, snapshot, still));
  }
  write_threads(page, incident.dump);
  write_processes_at_fault(page, incident.dump);
  write_lead_up(page, incident);
  for (const model::PoolHistory& history : incident.history) write_history(page, history);
  return finished(page, std::array{&incident.dump});
}

std::string text_profile(std::span<const model::Dump> dumps, Style style) {
  if (dumps.empty()) return {};
  const model::Dump& last = dumps.back();
  TextPage page(style);
  page.line(profile_heading(dumps), Ink::bold);
  write_opening(page, last);
  write_pools(page, last.snapshot);
  write_profile(page, dumps);
  return finished(page, std::array{&last});
}

std::string text_of_host(std::span<const Samples> processes, Style style) {
  diagnose::Dumps dumps;
  std::set<std::string> rest;
  for (const Samples& samples : processes) rest.insert(dumps.emplace_back(&samples.back())->snapshot.process);
  TextPage page(style);
  page.line(model::count_text(rest.size(), "service") + " in " + common_heading(dumps), Ink::bold);
  write_common_findings(page, dumps, diagnose::combine(dumps));
  for (const model::Dump* dump : dumps) {
    if (!dump->findings.empty() || !dump->snapshot.unchecked.empty()) rest.erase(dump->snapshot.process);
  }
  page.line();
  if (!rest.empty()) page.sentences(wording::without_findings_text(rest));
  page.sentences("For the stacks, run: threadvitals dump PID", Ink::faint);
  return page.take();
}

std::string text_of_processes(std::span<const Samples> processes, Style style) {
  diagnose::Dumps latest;
  latest.reserve(processes.size());
  for (const Samples& samples : processes) latest.push_back(&samples.back());
  const diagnose::Combined combined = diagnose::combine(latest);
  TextPage page(style);
  page.line(common_heading(latest), Ink::bold);
  write_common_opening(page, latest, combined);

  // The last sample cannot tell which processes were at work during a profile.
  const bool profile = std::ranges::any_of(processes, [](Samples samples) { return samples.size() > 1; });
  if (page.folds() && !profile) {
    write_busy_processes(page, combined, latest.size());
    return finished(page, latest);
  }
  for (const Samples& samples : processes) {
    if (!has_threads(samples)) continue;
    page.heading(profile ? profile_heading(samples) : dump_heading(samples.back().snapshot));
    write_pools(page, samples.back().snapshot);
    if (profile) {
      write_profile(page, samples);
    } else {
      write_threads(page, samples.back(), combined.awaited_thread_ids);
    }
  }
  return finished(page, latest);
}

}  // namespace threadvitals::render
