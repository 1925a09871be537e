#include <algorithm>
#include <map>
#include <set>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/chain_text.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/diagnose/idle.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

using Threads = std::vector<const model::Thread*>;

/// For how long a thread is known to have got no further.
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

bool is_stalled(const model::Snapshot& top, Node node) {
  return should_be_short(*node.thread) && !is_stopped(*node.thread) && !node.process->frozen &&
         seconds_held_up(top, node) >= top.stall_after_seconds && !is_follower(top, node);
}

/// A thread that reads from a server may just as well wait for its next message as for an answer.
bool depends_on_next(const model::Thread& thread) {
  return thread.wait && !thread.wait->resource.is_socket();
}

/// Threads that are held up by one cause.
struct Hang {
  Node root;
  Threads stalled;
  /// Those whose own waits would be in order, were they not for a thread that is stalled.
  Threads behind;
};

/// The same for all chains that are one hang.
model::Cause cause_at(const model::Snapshot& top, Node root) {
  using enum model::Cause::Type;
  const auto pid = static_cast<std::uint64_t>(root.process->pid);
  if (root->kernel_state == model::KernelState::uninterruptible && !has_edge(*root.thread))
    return {disk, pid};
  if (!should_be_short(*root.thread) || awaited_by(top, root))
    return {thread, static_cast<std::uint64_t>(root->id)};
  return model::is_lock(root->wait->kind) ? model::Cause{unowned_locks, pid}
                                          : model::Cause{file, root->wait->resource.inode};
}

std::vector<Threads> by_wait(const model::Snapshot& snapshot, const Threads& threads) {
  std::map<std::string, Threads> groups;
  for (const model::Thread* thread : threads)
    groups[awaited_text(*thread) + under_frame(snapshot, *thread)].push_back(thread);
  std::vector<std::pair<std::size_t, Threads>> ranked;
  ranked.reserve(groups.size());
  for (auto& [key, group] : groups) {
    const std::size_t links = chain_from(snapshot, {&snapshot, group.front()}).nodes.size();
    ranked.emplace_back(links, std::move(group));
  }
  // The longest chain tells the whole story.
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const auto& one) { return std::pair(one.first, one.second.size()); });
  std::vector<Threads> sorted;
  sorted.reserve(ranked.size());
  for (auto& [links, group] : ranked) sorted.push_back(std::move(group));
  return sorted;
}

/// "12 threads (worker) have waited up to 41 s for g_db under handle_request".
std::string waited_text(const model::Snapshot& snapshot, const Threads& threads) {
  const auto held_up = [&](const model::Thread* thread) {
    return seconds_held_up(snapshot, {&snapshot, thread});
  };
  const model::Thread& longest = **std::ranges::max_element(threads, {}, held_up);
  const std::string seconds = model::duration_text(held_up(&longest));
  const std::string where = within_call(snapshot, longest);
  const model::Wait& wait = *longest.wait;
  if (longest.kernel_state == model::KernelState::uninterruptible && !has_edge(longest)) {
    return subject_text(threads, "has", "have") + " been " + place_text(snapshot, longest) +
           (!wait.resource ? "" : " (" + model::resource_text(wait.resource) + ')') + " for " +
           (threads.size() > 1 ? "up to " : "") + seconds + ", in an uninterruptible sleep" +
           (wait.kernel_function.empty() ? "" : " in " + wait.kernel_function);
  }
  // A restless thread may have come later than the last progress.
  if (wait.restless) {
    return subject_text(threads, "waits", "wait") + " for " + awaited_text(longest) + where +
           ", which has not changed hands for " + seconds;
  }
  const char* bound = threads.size() > 1 ? "up to " : longest.wait_seconds ? "" : "at least ";
  return subject_text(threads, "has", "have") + " waited " + bound + seconds + " for " +
         awaited_text(longest) + where;
}

std::string stall_summary(const model::Snapshot& snapshot, const Hang& hang) {
  constexpr std::size_t most_groups = 3;
  const std::vector<Threads> groups = by_wait(snapshot, hang.stalled);
  const Node first{&snapshot, groups.front().front()};
  std::string text = waited_text(snapshot, groups.front());
  const Chain chain = chain_from(snapshot, first);
  if (const std::string rest = rest_of_chain(snapshot, first); !rest.empty()) {
    const std::string tie = tie_text(*first.thread);
    text += tie == "held by" || tie == "read by" ? ". It is" + rest.substr(1) : rest;
  }
  if (chain.closes_on) text += ". That is a cycle, though not one that is proven unable to clear";

  std::size_t told = 1;
  for (const Threads& group : std::span(groups).subspan(1)) {
    const bool in_chain =
        group.size() == 1 && std::ranges::count(chain.nodes, group.front(), &Node::thread) > 0;
    if (!in_chain && told++ < most_groups) text += ". " + waited_text(snapshot, group);
  }
  if (told > most_groups) text += ". Others wait in " + model::count_text(told - most_groups, "more place");
  const Node last = chain.nodes.back();
  if (last->wait && model::is_lock(last->wait->kind) && !has_edge(*last.thread))
    text += ". No holder is on record";
  return text;
}

}  // namespace

std::vector<model::Finding> stalls(const model::Snapshot& snapshot, const std::set<int>& explained) {
  if (snapshot.stall_after_seconds <= 0 || snapshot.frozen) return {};
  std::map<model::Cause, Hang> hangs;
  for (const model::Thread& thread : snapshot.threads) {
    const Node node{&snapshot, &thread};
    const bool waits = has_edge(thread) || should_be_short(thread);
    if (!waits || is_stopped(thread) || seconds_held_up(snapshot, node) < snapshot.stall_after_seconds)
      continue;
    const Chain chain = chain_from(snapshot, node);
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

  std::vector<model::Finding> found;
  for (const auto& [key, hang] : hangs) {
    if (hang.stalled.empty()) continue;
    model::Finding& finding = found.emplace_back(model::Finding{.kind = model::Kind::stall,
                                                                .summary = stall_summary(snapshot, hang),
                                                                .thread_ids = ids_of(hang.stalled),
                                                                .waiting_thread_ids = ids_of(hang.behind),
                                                                .root_thread_id = hang.root->id});
    finding.shared_cause = key;
    finding.chain = chain_links(snapshot, {&snapshot, by_wait(snapshot, hang.stalled).front().front()});
    for (const Node link : chain_from(snapshot, {&snapshot, hang.stalled.front()}).nodes) {
      if (link.process == &snapshot && std::ranges::count(finding.thread_ids, link->id) == 0)
        finding.thread_ids.push_back(link->id);
    }
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const model::Finding& finding) { return finding.thread_ids.size(); });
  return found;
}

}  // namespace threadvitals::diagnose
