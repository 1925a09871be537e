#include "observer/render/history_text.hpp"

#include <algorithm>
#include <vector>

#include "observer/model/spelling.hpp"

namespace threadvitals::render {
namespace {

std::string clock_text(model::Time time) { return model::time_text(time).substr(11, 8); }

void write_episodes(TextPage& page, const model::History& history) {
  if (history.episodes.empty() && history.since < history.until) {
    page.add("  ").sentences("none seen, in samples " + model::duration_text(history.interval_seconds) +
                             " apart");
  }
  for (const model::Episode& episode : history.episodes) {
    page.add("  ")
        .add(clock_text(episode.start) + " to " + clock_text(episode.end), TextPage::Ink::name)
        .sentences(": " + episode.summary +
                   (episode.end == history.until ? ". It had not ended by then." : "."));
  }
  for (const std::string& note : history.process.notes)
    page.add("  ").sentences(note, TextPage::Ink::caution);
}

void write_last_seen(TextPage& page, const model::History& history, const model::ThreadHistory& thread) {
  constexpr std::size_t most_frames = 16;
  const model::Activity& activity = history.activities.at(thread.spans.back().activity);
  std::string line = thread.name + " (" + std::to_string(thread.id) + ") " +
                     model::spelled(activity.state, model::thread_state_names);
  if (!activity.lock_name.empty()) line += " on " + activity.lock_name;
  if (activity.task) line += ", in " + model::task_text(*activity.task);
  page.line("  " + line + ", since " + clock_text(thread.spans.back().start));
  const std::vector<model::Frame>& frames = history.stacks.at(activity.stack).frames;
  std::size_t shown = 0;
  for (const model::Frame& frame : frames) {
    if (page.folds() && (frame.interpreter || shown == most_frames)) continue;
    page.line("      " + model::frame_text(history.process, frame));
    ++shown;
  }
  if (shown < frames.size()) page.note_folded();
}

void write_last_sample(TextPage& page, const model::History& history) {
  constexpr std::size_t most_threads = 8;
  std::size_t written = 0;
  for (const model::ThreadHistory& thread : history.threads) {
    if (thread.spans.empty() || thread.spans.back().end != history.until) continue;
    if (page.folds() &&
        (written == most_threads || history.activities.at(thread.spans.back().activity).idle)) {
      page.note_folded();
      continue;
    }
    if (written++ == 0) page.heading("The threads in the last sample");
    write_last_seen(page, history, thread);
  }
}

}  // namespace

std::string history_text(std::span<const model::History> histories, Style style) {
  std::vector<const model::History*> ordered;
  for (const model::History& history : histories) ordered.push_back(&history);
  std::ranges::stable_sort(ordered, std::greater(), [](const model::History* history) {
    return history->episodes.empty() ? -1 : history->episodes.front().thread_seconds;
  });
  TextPage page(style);
  for (const model::History* history : ordered) {
    if (history != ordered.front()) page.line();
    const model::Snapshot& process = history->process;
    std::string title = process.process + " (pid " + std::to_string(process.pid) + ')';
    if (!process.host.empty()) title += " on " + process.host;
    if (history->since < history->until)
      title += " from " + model::time_text(history->since) + " to " + model::time_text(history->until);
    page.line(title, TextPage::Ink::bold);
    page.heading("Episodes, worst first (UTC)");
    write_episodes(page, *history);
  }
  return page.take();
}

void write_lead_up(TextPage& page, const model::Incident& incident) {
  if (!incident.lead_up) return;
  page.heading("Episodes in the minute before (UTC)");
  write_episodes(page, *incident.lead_up);
  if (incident.dump.snapshot.threads.empty()) write_last_sample(page, *incident.lead_up);
}

}  // namespace threadvitals::render
