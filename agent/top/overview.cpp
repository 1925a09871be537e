#include "top/overview.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "observer/diagnose/combined.hpp"
#include "observer/model/spelling.hpp"
#include "observer/wording/processes.hpp"

namespace threadvitals::agent {
namespace {

struct PoolRow {
  int pid = 0;
  const model::Pool* pool = nullptr;
  PoolRates rates;
  bool in_finding = false;
};

std::string rate_text(double rate) { return model::decimal_text(rate, rate > 0 && rate < 10 ? 1 : 0); }

std::string longest_task_text(const model::Pool& pool) {
  const model::RunningTask* longest = nullptr;
  for (const model::Worker& worker : pool.workers) {
    if (worker.task && !worker.task->exempt &&
        (longest == nullptr || worker.task->seconds > longest->seconds))
      longest = &*worker.task;
  }
  if (longest == nullptr) return {};
  return model::duration_text(longest->seconds) + (longest->label.empty() ? "" : ' ' + longest->label);
}

Line pool_cells(const PoolRow& row) {
  const model::Pool& pool = *row.pool;
  const std::uint64_t most = pool.max_threads != 0 ? pool.max_threads : pool.threads;
  const auto ink_for = [](bool pressed) { return pressed ? Ink::caution : Ink::plain; };
  const auto if_known = [](bool is_known, const std::string& text) { return is_known ? text : "-"; };
  return {
      inked(pool.name, row.in_finding ? Ink::alarm : Ink::name),
      inked(if_known(!pool.unknown.active, std::to_string(pool.active)) + '/' + std::to_string(most),
            ink_for(pool.active > 0 && pool.active >= most)),
      inked(if_known(!pool.unknown.queue, std::to_string(pool.queued)) +
            (pool.queue_capacity ? '/' + std::to_string(*pool.queue_capacity) : "")),
      inked(if_known(pool.queued > 0, model::duration_text(pool.oldest_queued_seconds)),
            ink_for(pool.backlogged)),
      inked(if_known(pool.is_declared(), rate_text(row.rates.completions))),
      inked(if_known(pool.is_declared(), rate_text(row.rates.rejections)), ink_for(row.rates.rejections > 0)),
      inked(longest_task_text(pool), ink_for(pool.stuck_tasks > 0))};
}

}  // namespace

Line title_line(const Reading& reading) {
  const model::Snapshot& first = reading.processes.front().dump->snapshot;
  std::size_t threads = 0;
  double cpu = 0;
  for (const ProcessReading& process : reading.processes) {
    threads += process.dump->snapshot.threads.size();
    cpu += process.cpu;
  }
  const std::string subject = reading.processes.size() == 1
                                  ? first.process + " (pid " + std::to_string(first.pid) + ')'
                                  : std::to_string(reading.processes.size()) + " processes";
  return {inked(subject + ": " + model::count_text(threads, "thread") + ", " +
                    model::decimal_text(cpu * 100, 0) + "% CPU",
                Ink::bold),
          inked(" on " + first.host)};
}

Lines finding_lines(const Reading& reading) {
  Lines lines;
  for (const std::string& notice : reading.notices) lines.push_back({inked(notice, Ink::alarm)});

  diagnose::Dumps dumps;
  std::vector<std::string> remarks;
  std::set<std::string> seen;
  bool all_checked = true;
  for (const ProcessReading& process : reading.processes) {
    const model::Snapshot& snapshot = process.dump->snapshot;
    dumps.push_back(process.dump.get());
    all_checked = all_checked && snapshot.unchecked.empty();
    if (!snapshot.unchecked.empty() && seen.insert(snapshot.unchecked).second)
      remarks.push_back("not checked for deadlock or starvation: " + snapshot.unchecked);
    for (const std::string& note : snapshot.notes) {
      if (seen.insert(note).second) remarks.push_back(note);
    }
  }
  const diagnose::Combined combined = diagnose::combine(dumps);
  lines.push_back(
      {inked("Findings", Ink::bold), inked(combined.findings.empty() && all_checked ? ": none" : "")});
  for (const auto& [dump, finding, also_in] : combined.findings) {
    const std::string where =
        dumps.size() > 1 ? "In " + wording::processes_text(std::array{dump}) + ": " : "";
    lines.push_back({inked("  "), inked(model::name_of(finding->kind), Ink::alarm),
                     inked(": " + where + finding->summary)});
  }
  for (const std::string& remark : remarks) lines.push_back({inked("  " + remark, Ink::caution)});
  return lines;
}

Lines pool_table(const Reading& reading, std::size_t widest_name) {
  std::vector<PoolRow> pools;
  for (const ProcessReading& process : reading.processes) {
    for (const model::Pool& pool : process.dump->snapshot.pools) {
      pools.push_back(
          {process.dump->snapshot.pid, &pool,
           process.rates_by_pool.contains(pool.id) ? process.rates_by_pool.at(pool.id) : PoolRates(),
           std::ranges::count(process.dump->findings, pool.name, &model::Finding::pool) > 0});
    }
  }
  if (pools.empty()) return {};
  std::ranges::stable_sort(pools, std::greater(), [](const PoolRow& row) {
    return std::tuple(row.in_finding, row.rates.rejections > 0, row.pool->queued > 0,
                      row.pool->active > 0 || row.rates.completions > 0);
  });

  std::vector<Column> columns{
      {"POOL", false, widest_name}, {"ACTIVE"}, {"QUEUED"}, {"OLDEST"}, {"DONE/S"}, {"REJECTED/S"},
      {"LONGEST TASK", false}};
  const bool several = reading.processes.size() > 1;
  if (several) columns.insert(columns.begin(), Column{"PID"});
  Lines rows;
  for (const PoolRow& pool : pools) {
    Line& row = rows.emplace_back(pool_cells(pool));
    if (several) row.insert(row.begin(), inked(std::to_string(pool.pid)));
  }
  return table(columns, std::move(rows));
}

}  // namespace threadvitals::agent
