#include "observer/render/text_pools.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <vector>

#include "observer/model/spelling.hpp"

namespace threadvitals::render {
namespace {

using Ink = TextPage::Ink;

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

void write_queue_head(TextPage& page, const std::vector<std::string>& labels) {
  std::string text;
  for (auto first = labels.begin(); first != labels.end();) {
    const auto end = std::find_if(first, labels.end(), [&](const auto& label) { return label != *first; });
    text += (text.empty() ? "\"" : ", \"") + *first + '"';
    if (end - first > 1) text += " (" + std::to_string(end - first) + " times)";
    first = end;
  }
  if (!text.empty()) page.add("    ").sentences("next in the queue: " + text);
}

void write_inferred_pool(TextPage& page, const model::Pool& pool) {
  using std::to_string;
  std::string text = "  inferred: threads " + to_string(pool.threads) + " (" +
                     (pool.unknown.active ? "" : "active " + to_string(pool.active) + ", ") + "largest " +
                     to_string(pool.largest) + ')';
  if (!pool.unknown.queue) text += ", queued " + to_string(pool.queued);
  if (pool.queued > 0) text += ", the oldest for " + model::duration_text(pool.oldest_queued_seconds);
  if (!pool.unknown.deaths) text += ", worker deaths " + to_string(pool.deaths.signal);
  page.add("  ").add(pool.name, Ink::name).line(text);
}

void write_pool(TextPage& page, const model::Pool& pool) {
  using std::to_string;
  if (!pool.is_declared()) return write_inferred_pool(page, pool);
  page.add("  ").add(pool.name, Ink::name).line("  " + model::spelled(pool.state, model::pool_state_names));
  page.line("    threads " + to_string(pool.threads) + " (active " + to_string(pool.active) + ", core " +
            to_string(pool.core_threads) + ", max " +
            (pool.max_threads == 0 ? "unknown" : to_string(pool.max_threads)) + ", largest " +
            to_string(pool.largest) + "), queued " + to_string(pool.queued) +
            (pool.queue_capacity ? " of " + to_string(*pool.queue_capacity) : " (unbounded)") +
            (pool.queued == 0 ? "" : ", the oldest for " + model::duration_text(pool.oldest_queued_seconds)));
  page.line("    tasks " + to_string(pool.submitted) + " (completed " + to_string(pool.completed) +
            ", failed " + to_string(pool.failed) + ", dropped " + to_string(pool.dropped) +
            (pool.expired == 0 ? "" : ", of which " + to_string(pool.expired) + " expired") + "), rejected " +
            to_string(pool.rejected.exhausted + pool.rejected.shutdown + pool.rejected.spawn_failed) +
            ", worker deaths " +
            to_string(pool.deaths.exception + pool.deaths.thread_exit + pool.deaths.vanished));
  write_queue_head(page, pool.queued_labels);
  if (pool.group) write_keys(page, *pool.group);
}

/// If there are more than `most`, the oldest.
void write_tasks(TextPage& page, const model::Pool& pool, std::size_t most) {
  std::vector<const model::Worker*> busy;
  for (const model::Worker& worker : pool.workers) {
    if (worker.task) busy.push_back(&worker);
  }
  const std::size_t left_out = page.folds() && busy.size() > most ? busy.size() - most : 0;
  if (left_out > 0) {
    std::ranges::stable_sort(busy, std::greater(),
                             [](const model::Worker* one) { return one->task->seconds; });
    busy.resize(most);
    page.note_folded();
  }
  for (const model::Worker* worker : busy) {
    const int id = worker->namespace_thread_id;
    page.add(id == 0 ? "    about to start  " : "    thread " + std::to_string(id) + "  ")
        .line(model::task_text(worker->task->label, worker->task->context) + " for " +
                  model::duration_text(worker->task->seconds),
              Ink::caution);
  }
  if (left_out > 0) page.line("    and " + model::count_text(left_out, "younger task"), Ink::faint);
}

bool has_nothing_to_tell(const model::Pool& pool) {
  const std::array counts{pool.active,
                          pool.queued,
                          pool.rejected.exhausted,
                          pool.rejected.spawn_failed,
                          pool.deaths.exception,
                          pool.deaths.thread_exit,
                          pool.deaths.vanished,
                          pool.deaths.signal,
                          pool.group ? pool.group->halted_keys : 0};
  return pool.state == model::PoolState::running && !pool.unknown.active && std::ranges::max(counts) == 0;
}

std::string table_cell(const std::string& text) {
  constexpr std::size_t width = 11;
  return std::string(width - std::min(text.size(), width - 1), ' ') + text;
}

std::string sample_cells(const model::PoolHistory& pool, const model::PoolSample& sample) {
  const auto cell = [](std::uint64_t number, bool is_known) {
    return table_cell(is_known ? std::to_string(number) : "-");
  };
  const bool counts_tasks = pool.origin == model::PoolOrigin::declared;
  return cell(sample.active, true) + cell(sample.queued, !pool.is_queue_unknown) +
         cell(sample.completions, counts_tasks) + cell(sample.rejections, counts_tasks);
}

}  // namespace

void write_pools(TextPage& page, const model::Snapshot& snapshot) {
  constexpr std::ptrdiff_t most_quiet_pools = 3, most_names = 8;
  const std::ptrdiff_t quiet = std::ranges::count_if(snapshot.pools, has_nothing_to_tell);
  const bool folded = page.folds() && quiet > most_quiet_pools;
  if (!snapshot.pools.empty()) page.heading("Pools");
  std::string names;
  std::ptrdiff_t named = 0;
  for (const model::Pool& pool : snapshot.pools) {
    if (folded && has_nothing_to_tell(pool)) {
      if (named++ < most_names) names += (names.empty() ? "" : ", ") + pool.name;
      continue;
    }
    write_pool(page, pool);
    // Tasks are otherwise shown with their threads, which a dead process no longer has. Each was lost.
    if (snapshot.threads.empty()) write_tasks(page, pool, pool.workers.size());
  }
  if (!folded) return;
  page.add("  ").sentences(std::to_string(quiet) + " pools have no work: " + names +
                           (quiet > most_names ? ", and more" : ""));
  page.note_folded();
}

void write_exhaustion(TextPage& page, const model::Exhaustion& exhaustion, const model::Snapshot& snapshot) {
  constexpr std::size_t most_tasks = 8;
  constexpr std::array moments{"the rejection", "the first blocked submit", "the backlog"};
  page.heading(std::string("As of ") + moments.at(static_cast<std::size_t>(exhaustion.trigger)) + ", at " +
               model::time_text(exhaustion.time));
  write_pool(page, exhaustion.pool);
  write_tasks(page, exhaustion.pool, most_tasks);
  if (snapshot.threads.empty()) return;
  page.line("  The stacks were taken " +
            model::duration_text(model::seconds_between(exhaustion.time, snapshot.time)) + " later.");
}

void write_history(TextPage& page, const model::PoolHistory& history) {
  page.heading("The minute before, in pool " + history.pool);
  page.line("  UTC     " + table_cell("active") + table_cell("queued") + table_cell("completed") +
                table_cell("rejected"),
            Ink::faint);
  const std::vector<model::PoolSample>& samples = history.samples;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const std::string cells = sample_cells(history, samples[i]);
    if (page.folds() && i > 0 && i + 1 < samples.size() && cells == sample_cells(history, samples[i - 1]) &&
        cells == sample_cells(history, samples[i + 1])) {
      page.note_folded();
    } else {
      page.line("  " + model::time_text(samples[i].time).substr(11, 8) + cells);
    }
  }
}

}  // namespace threadvitals::render
