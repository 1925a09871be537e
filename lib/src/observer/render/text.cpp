#include "observer/render/text.hpp"

#include <algorithm>

#include "observer/model/spelling.hpp"
#include "observer/render/text_threads.hpp"

namespace threadvitals::render {
namespace {

using Ink = TextPage::Ink;

std::string process_text(const model::Snapshot& snapshot) {
  return snapshot.process + " (pid " + std::to_string(snapshot.pid) + ')' +
         (snapshot.host.empty() ? "" : " on " + snapshot.host) + " at " + model::time_text(snapshot.time);
}

void write_findings(TextPage& page, const model::Dump& dump) {
  page.heading("Findings");
  if (dump.findings.empty() && dump.snapshot.unchecked.empty()) page.line("  none");
  for (const model::Finding& finding : dump.findings) {
    page.add("  ").add(model::name_of(finding.kind), Ink::alarm).line(": " + finding.summary);
    if (!finding.waiting_thread_ids.empty()) {
      page.line("    Waiting behind it: " + thread_list(dump.snapshot, finding.waiting_thread_ids));
    }
  }
  if (!dump.snapshot.unchecked.empty()) {
    page.add("  ").line("not checked for deadlock or starvation: " + dump.snapshot.unchecked, Ink::caution);
  }
  if (!dump.highlights.empty()) page.heading("Summary");
  for (const model::Highlight& highlight : dump.highlights) page.line("  " + highlight.summary);
  if (!dump.snapshot.notes.empty() || !dump.hints.empty()) page.heading("Notes");
  for (const std::string& note : dump.snapshot.notes) page.add("  ").line(note, Ink::caution);
  for (const std::string& hint : dump.hints) page.line("  " + hint);
}

void write_keys(TextPage& page, const model::Group& group) {
  using std::to_string;
  page.line("    keys " + to_string(group.keys) + " (halted " + to_string(group.halted_keys) +
            "), failed batches " + to_string(group.failed_batches) + ", stalled producers " +
            to_string(group.stalled_producers));
  for (const model::Key& key : group.deepest_keys) {
    page.add("      \"" + key.name + "\"  queued " + to_string(key.queued) +
             (group.key_capacity ? " of " + to_string(*group.key_capacity) : "") + ", the oldest for " +
             model::duration_text(key.oldest_queued_seconds));
    if (key.halted_seconds) page.add(", ").add("halted by " + key.failure, Ink::alarm);
    page.line();
  }
}

void write_pool(TextPage& page, const model::Pool& pool) {
  using std::to_string;
  page.add("  ").add(pool.name, Ink::name).line("  " + model::spelled(pool.state, model::pool_state_names));
  page.line("    threads " + to_string(pool.threads) + " (active " + to_string(pool.active) + ", core " +
            to_string(pool.core_threads) + ", max " +
            (pool.max_threads == 0 ? "unknown" : to_string(pool.max_threads)) + ", largest " +
            to_string(pool.largest) + "), queued " + to_string(pool.queued) +
            (pool.queue_capacity ? " of " + to_string(*pool.queue_capacity) : " (unbounded)") +
            (pool.queued == 0 ? "" : ", the oldest for " + model::duration_text(pool.oldest_queued_seconds)));
  page.line("    tasks " + to_string(pool.submitted) + " (completed " + to_string(pool.completed) +
            ", failed " + to_string(pool.failed) + ", dropped " + to_string(pool.dropped) + "), rejected " +
            to_string(pool.rejected.exhausted + pool.rejected.shutdown + pool.rejected.spawn_failed) +
            ", worker deaths " +
            to_string(pool.deaths.exception + pool.deaths.thread_exit + pool.deaths.vanished));
  if (pool.group) write_keys(page, *pool.group);
}

void write_tasks(TextPage& page, const model::Pool& pool) {
  for (const model::Worker& worker : pool.workers) {
    if (!worker.task) continue;
    const int id = worker.namespace_thread_id;
    page.add(id == 0 ? "    about to start  " : "    thread " + std::to_string(id) + "  ")
        .line(model::task_text(worker.task->label) + " for " + model::duration_text(worker.task->seconds),
              Ink::caution);
  }
}

void write_pools(TextPage& page, const model::Snapshot& snapshot) {
  if (!snapshot.pools.empty()) page.heading("Pools");
  for (const model::Pool& pool : snapshot.pools) {
    write_pool(page, pool);
    // Tasks are otherwise shown with their threads, which a dead process no longer has.
    if (snapshot.threads.empty()) write_tasks(page, pool);
  }
}

void write_exhaustion(TextPage& page, const model::Exhaustion& exhaustion, const model::Snapshot& snapshot) {
  constexpr std::array moments{"the rejection", "the first blocked submit", "the backlog"};
  page.heading(std::string("As of ") + moments.at(static_cast<std::size_t>(exhaustion.trigger)) + ", at " +
               model::time_text(exhaustion.time));
  write_pool(page, exhaustion.pool);
  write_tasks(page, exhaustion.pool);
  if (snapshot.threads.empty()) return;
  page.line("  The stacks were taken " +
            model::duration_text(model::seconds_between(exhaustion.time, snapshot.time)) + " later.");
}

std::string table_cell(const std::string& text) {
  constexpr std::size_t width = 11;
  return std::string(width - std::min(text.size(), width - 1), ' ') + text;
}

void write_history(TextPage& page, const model::PoolHistory& history) {
  page.heading("The minute before, in pool " + history.pool);
  page.line("  UTC     " + table_cell("active") + table_cell("queued") + table_cell("completed") +
                table_cell("rejected"),
            Ink::faint);
  for (const model::PoolSample& sample : history.samples) {
    page.add("  " + model::time_text(sample.time).substr(11, 8));
    for (const auto number : {sample.active, sample.queued, sample.completions, sample.rejections}) {
      page.add(table_cell(std::to_string(number)));
    }
    page.line();
  }
}

}  // namespace

std::string text(const model::Dump& dump, Style style) {
  TextPage page(style);
  page.line(process_text(dump.snapshot) + ": " + model::count_text(dump.snapshot.threads.size(), "thread"),
            Ink::bold);
  write_findings(page, dump);
  write_pools(page, dump.snapshot);
  write_threads(page, dump);
  write_unnamed_modules(page, dump.snapshot);
  return page.take();
}

std::string text(const model::Incident& incident, Style style) {
  const model::Snapshot& snapshot = incident.dump.snapshot;
  TextPage page(style);
  page.line("Incident " + incident.entry.id, Ink::bold);
  page.line(process_text(snapshot) + ": " + model::count_text(snapshot.threads.size(), "thread"));
  if (const auto& start = incident.entry.process_start_time)
    page.line("The process started at " + model::time_text(*start));
  write_findings(page, incident.dump);
  if (incident.exhaustion) write_exhaustion(page, *incident.exhaustion, snapshot);
  write_pools(page, snapshot);
  if (incident.stillness) {
    const std::vector<int>& still = incident.stillness->thread_ids;
    page.heading(std::to_string(still.size()) + " of " +
                 model::count_text(snapshot.threads.size(), "thread") + " did not move in the next " +
                 model::duration_text(incident.stillness->seconds));
    if (!still.empty()) page.line("  " + thread_list(snapshot, still));
  }
  write_threads(page, incident.dump);
  for (const model::PoolHistory& history : incident.history) write_history(page, history);
  write_unnamed_modules(page, snapshot);
  return page.take();
}

std::string text_profile(std::span<const model::Dump> dumps, Style style) {
  if (dumps.empty()) return {};
  const model::Dump& last = dumps.back();
  TextPage page(style);
  page.line(process_text(last.snapshot) + ": " + model::count_text(dumps.size(), "dump") + " over " +
                model::duration_text(model::seconds_between(dumps.front().snapshot.time, last.snapshot.time)),
            Ink::bold);
  write_findings(page, last);
  write_pools(page, last.snapshot);
  write_profile(page, dumps);
  write_unnamed_modules(page, last.snapshot);
  return page.take();
}

}  // namespace threadvitals::render
