#include <algorithm>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/chain_text.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

/// For a thread that has come back to a lock of its own.
std::string reentry_text(Node waiter) {
  const std::vector<model::Frame>& frames = waiter->frames;
  const bool in_handler = std::ranges::any_of(frames, &model::Frame::interrupted);
  return in_handler ? ", in the code that its signal handler has interrupted" : "";
}

std::string step_text(const model::Snapshot& top, Node waiter, Node next) {
  const std::string other = next == waiter ? "itself" : node_text(top, next);
  const model::Wait& wait = *waiter->wait;
  std::string text = node_text(top, waiter);
  if (!wait.pool.empty() && waiter->task) text += " in " + model::task_text(*waiter->task);
  const std::string where = within_call(*waiter.process, *waiter.thread);
  if (wait.kind == model::WaitKind::join) return text + " joins " + other + where;
  text += " waits for " + awaited_text(*waiter.thread) + where;
  if (!wait.pool.empty() && wait.owner_id == 0) return text;
  const bool reads = wait.kind == model::WaitKind::io && !wait.writing;
  return text + ", " + (reads ? "written by" : tie_text(*waiter.thread)) + ' ' + other +
         (next == waiter ? reentry_text(waiter) : "");
}

std::string round_text(const model::Snapshot& top, const std::vector<Node>& round) {
  constexpr std::size_t most_steps = 6;
  std::string text;
  for (std::size_t i = 0; i < std::min(round.size(), most_steps); ++i) {
    text += (i == 0 ? "" : "; ") + step_text(top, round[i], round[(i + 1) % round.size()]);
  }
  return round.size() > most_steps ? text + "; and so on" : text;
}

std::string starved_text(const model::Snapshot& snapshot, const model::Pool& pool) {
  const auto workers = busy_workers(snapshot, pool.name);
  const std::string where = workers.empty() ? "" : under_frame(snapshot, *workers.front());
  const bool alike = std::ranges::all_of(workers, [&](const model::Thread* worker) {
    return worker->wait && worker->wait->kind == model::WaitKind::future &&
           under_frame(snapshot, *worker) == where;
  });
  return "Pool " + pool.name + " is starved: with " + model::count_text(pool.queued, "task") +
         " queued, every worker (" + std::to_string(pool.workers.size()) +
         (alike ? ") waits for a future" + where : ") waits with no time limit");
}

}  // namespace

std::optional<model::Finding> cycle_finding(const model::Snapshot& snapshot, const ProvenCycle& cycle) {
  model::Finding finding{.kind = model::Kind::deadlock,
                         .root_thread_id = chain_from(snapshot, cycle.round.front()).root()->id};
  const auto add_own = [&](const std::vector<Node>& nodes, std::vector<int>& ids) {
    for (const Node node : nodes) {
      if (node.process == &snapshot) ids.push_back(node->id);
    }
  };
  std::vector<Node> rest = cycle.members;
  std::erase_if(rest, [&](Node node) { return std::ranges::count(cycle.round, node) > 0; });
  add_own(cycle.round, finding.thread_ids);
  add_own(rest, finding.thread_ids);
  add_own(cycle.behind, finding.waiting_thread_ids);
  if (finding.thread_ids.empty()) return std::nullopt;

  const auto queued = std::ranges::find_if(cycle.members, [&](Node node) {
    return node.process == &snapshot && !node->wait->pool.empty() && node->wait->owner_id == 0;
  });
  if (queued == cycle.members.end()) {
    finding.summary = "Deadlock of " + model::count_text(cycle.members.size(), "thread") + ": ";
  } else {
    finding.kind = model::Kind::starvation;
    finding.proven = true;
    finding.pool = (*queued)->wait->pool;
    finding.summary = starved_text(snapshot, *model::pool_named(snapshot, finding.pool)) + ". The cycle: ";
  }
  finding.summary += round_text(snapshot, cycle.round);
  if (!finding.waiting_thread_ids.empty()) {
    finding.summary +=
        "; with " + model::count_text(finding.waiting_thread_ids.size(), "thread") + " behind it";
  }
  return finding;
}

}  // namespace threadvitals::diagnose
