#include <algorithm>
#include <array>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/wording/findings.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::wording {
namespace {

using model::Node;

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
  const std::string where = location_text(*waiter.process, *waiter.thread);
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

/// "12 threads (worker) have waited up to 41 s for g_db under handle_request".
std::string stalled_crowd_text(const model::Snapshot& snapshot, Threads threads) {
  const auto held_up = [&](const model::Thread& thread) {
    return diagnose::seconds_held_up(snapshot, {&snapshot, &thread});
  };
  const model::Thread& first = *threads.front();
  const std::string time = time_waited_text(threads, held_up);
  if (diagnose::waits_for_kernel(first)) {
    const bool is_uninterruptible = first.kernel_state == model::KernelState::uninterruptible;
    return subject_text(threads, "has", "have") + " been " + place_text(snapshot, first) +
           resources_text(threads) + (time.empty() ? "" : " for " + time) +
           (is_uninterruptible ? uninterruptible_text(threads) : "");
  }
  // A restless thread may have come later than the last progress.
  if (first.wait->restless) {
    return subject_text(threads, "waits", "wait") + " for " + awaited_text(snapshot, threads) +
           ", which has not changed hands for " + model::duration_text(held_up(first));
  }
  return subject_text(threads, "has", "have") + " waited " + (time.empty() ? "" : time + ' ') + "for " +
         awaited_text(snapshot, threads);
}

}  // namespace

std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::ProvenCycle& cycle) {
  const std::size_t behind = finding.waiting_thread_ids.size();
  return (finding.kind == model::Kind::deadlock
              ? "Deadlock of " + model::count_text(cycle.members.size(), "thread") + ": "
              : starved_text(snapshot, *model::pool_named(snapshot, finding.pool)) + ". The cycle: ") +
         round_text(snapshot, cycle.round) +
         (behind == 0 ? "" : "; with " + model::count_text(behind, "thread") + " behind it");
}

std::string finding_text(const model::Snapshot& snapshot, const model::Finding& /*finding*/,
                         const diagnose::AbandonedLock& lock) {
  const model::Thread& first = *lock.waiters.front();
  const std::size_t others = lock.waiters.size() - 1;
  return "Lock " + awaited_text(first) + " is held by thread " +
         std::to_string(first.wait->owner_namespace_id) + ", which has exited: " + model::thread_text(first) +
         " waits for it" + location_text(snapshot, first) +
         (others == 0 ? "" : ", with " + model::count_text(others, "other thread"));
}

std::string finding_text(const model::Snapshot& snapshot, const model::Finding& /*finding*/,
                         const diagnose::Stall& stall) {
  constexpr std::size_t most_crowds = 3;
  const Node first{&snapshot, stall.crowds.front().front()};
  const model::Chain chain = chain_from(snapshot, first);
  std::string text = stalled_crowd_text(snapshot, stall.crowds.front());
  if (const std::string rest = rest_of_chain(snapshot, first); !rest.empty()) {
    const bool is_one_thing = model::waits_for_lock(*first.thread) || first->wait->writing;
    text += is_one_thing ? ". It is" + rest.substr(1) : rest_of_chains(snapshot, stall.crowds.front());
  }
  if (chain.closes_on) text += ". That is a cycle, though not one that is proven unable to clear";

  std::size_t told = 1;
  for (const diagnose::Threads& crowd : std::span(stall.crowds).subspan(1)) {
    const bool in_chain =
        crowd.size() == 1 && std::ranges::count(chain.nodes, crowd.front(), &Node::thread) > 0;
    if (!in_chain && told++ < most_crowds) text += ". " + stalled_crowd_text(snapshot, crowd);
  }
  if (told > most_crowds) text += ". Others wait in " + model::count_text(told - most_crowds, "more place");
  const Node last = chain.nodes.back();
  if (last->wait && model::is_lock(last->wait->kind) && !has_edge(*last.thread))
    text += ". No holder is on record";
  return text;
}

}  // namespace threadvitals::wording
