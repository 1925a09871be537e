#include <algorithm>
#include <map>
#include <set>

#include "observer/classify/place.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"

namespace threadvitals::diagnose {
namespace {

bool is_stalled(const model::Snapshot& top, Node node) {
  return may_stall(*node.thread) && !model::is_stopped(node->kernel_state) && !node.process->frozen &&
         seconds_held_up(top, node) >= top.stall_after_seconds && !node->wait->takes_turns;
}

/// A thread that reads from a server may just as well wait for its next message as for an answer.
bool depends_on_next(const model::Thread& thread) {
  return thread.wait && !thread.wait->resource.is_socket() && awaited_connection(thread) == nullptr;
}

/// Threads that are held up by one cause.
struct Hang {
  Node root;
  Threads stalled;
  /// Threads in a normal wait, such as a join, for a thread that is stalled.
  Threads behind;
};

/// The same for all chains that are one hang.
model::Cause cause_at(const model::Snapshot& top, Node root) {
  using enum model::Cause::Type;
  const auto pid = static_cast<std::uint64_t>(root.process->pid);
  if (waits_for_kernel(*root.thread)) return {disk, pid};
  if (!should_be_short(*root.thread) || awaited_by(top, root))
    return {thread, static_cast<std::uint64_t>(root->id)};
  return model::is_lock(root->wait->kind) ? model::Cause{unowned_locks, pid}
                                          : model::Cause{file, root->wait->resource.inode};
}

Diagnosis diagnosis_of(const model::Snapshot& snapshot, const model::Cause& cause, const Hang& hang) {
  Stall stall{crowds_by(hang.stalled, [&](const model::Thread* thread) {
    return std::pair(waits_for_kernel(*thread) ? classify::Awaited() : classify::awaited_of(*thread),
                     classify::place_of(snapshot, *thread));
  })};
  const auto chain_of = [&](const Threads& crowd) {
    return chain_from(snapshot, {&snapshot, crowd.front()}).nodes;
  };
  std::ranges::stable_sort(stall.crowds, std::greater(),
                           [&](const Threads& crowd) { return chain_of(crowd).size(); });
  model::Finding finding{.kind = model::Kind::stall,
                         .thread_ids = ids_of(hang.stalled),
                         .waiting_thread_ids = ids_of(hang.behind),
                         .root_thread_id = hang.root->id,
                         .shared_cause = cause};
  for (const Node link : chain_of(hang.stalled)) {
    if (link.process == &snapshot && std::ranges::count(finding.thread_ids, link->id) == 0)
      finding.thread_ids.push_back(link->id);
  }
  return {std::move(finding), std::move(stall)};
}

}  // namespace

bool waits_for_kernel(const model::Thread& thread) {
  return !has_edge(thread) && (thread.kernel_state == model::KernelState::uninterruptible ||
                               (may_stall(thread) && !should_be_short(thread)));
}

double seconds_held_up(const model::Snapshot& top, Node node) {
  const double asleep = model::seconds_asleep(*node.thread);
  if (!node->wait) return asleep;
  const model::Wait& wait = *node->wait;
  const auto other_asleep = [&] {
    const Node other = awaited_by(top, node);
    return other ? model::seconds_asleep(*other.thread) : 0;
  };
  // A holder that has not run has not let go.
  if (wait.restless) return std::max({asleep, wait.unchanged_seconds.value_or(0), other_asleep()});
  // TCP wakes a writer only once megabytes have gone, and the kernel keeps no count of what `recv` takes.
  if (wait.writing && wait.resource.kind == model::Resource::Kind::tcp)
    return std::min(asleep, other_asleep());
  return std::min(asleep, wait.seconds_since_progress.value_or(asleep));
}

std::vector<Diagnosis> stalls(const model::Snapshot& snapshot, const std::set<int>& explained) {
  if (snapshot.stall_after_seconds <= 0 || snapshot.frozen) return {};
  std::map<model::Cause, Hang> hangs;
  for (const model::Thread& thread : snapshot.threads) {
    const Node node{&snapshot, &thread};
    const bool waits = has_edge(thread) || may_stall(thread);
    if (!waits || model::is_stopped(thread.kernel_state) ||
        seconds_held_up(snapshot, node) < snapshot.stall_after_seconds)
      continue;
    const model::Chain chain = chain_from(snapshot, node);
    if (std::ranges::any_of(chain.nodes, [&](Node one) { return explained.contains(one->id); })) continue;

    auto stalled = chain.nodes.begin();
    while (stalled != chain.nodes.end() && !is_stalled(snapshot, *stalled)) {
      stalled = depends_on_next(*stalled->thread) && !should_be_short(*stalled->thread) ? stalled + 1
                                                                                        : chain.nodes.end();
    }
    if (stalled == chain.nodes.end()) continue;

    const Node root = chain.root();
    Hang& hang = hangs.try_emplace(cause_at(snapshot, root), Hang{root}).first->second;
    // Where the stalled thread is another process's, this one is all that there is to report.
    (*stalled == node || stalled->process != &snapshot ? hang.stalled : hang.behind).push_back(&thread);
  }

  std::vector<Diagnosis> found;
  for (const auto& [cause, hang] : hangs) {
    if (!hang.stalled.empty()) found.push_back(diagnosis_of(snapshot, cause, hang));
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const Diagnosis& one) { return one.finding.thread_ids.size(); });
  return found;
}

}  // namespace threadvitals::diagnose
