#include "observer/wording/episode.hpp"

#include <algorithm>
#include <array>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::wording {
namespace {

std::string usual_text(int count) {
  if (count == 0) return "where there are usually none";
  return count == 1 ? "where there is usually 1" : "where there are usually " + std::to_string(count);
}

std::string past_place_text(const model::Snapshot& process, Threads threads) {
  const model::Thread& first = *threads.front();
  std::string text = place_text(process, first) + resources_text(threads);
  if (first.kernel_state == model::KernelState::uninterruptible && first.wait)
    text += uninterruptible_text(threads);
  const bool has_one_task =
      std::ranges::all_of(threads, [&](const model::Thread* one) { return one->task == first.task; });
  if (has_one_task && first.task && !first.task->empty()) text += ", in " + model::task_text(*first.task);
  return text + callers_text(process, threads);
}

/// ", held by main (4100), which was in a sleep under compact", and so on down the chain.
std::string holders_text(const EpisodeEvidence& episode) {
  std::string text;
  for (auto link = episode.chain.begin(); link->awaited;) {
    const EpisodeEvidence::Link& waiter = *link++;
    const std::string tie = ", " + tie_text(*waiter.awaited) + ' ';
    if (link == episode.chain.end()) {
      if (waiter.owner_pid != 0) return text + tie + "process " + std::to_string(waiter.owner_pid);
      if (waiter.thread.wait->owner_id != 0)
        return text + tie + "thread " + std::to_string(waiter.thread.wait->owner_id);
      return model::waits_for_lock(waiter.thread) ? text + ", with no holder on record" : text;
    }
    text += tie;
    if (link->holders > 1) text += std::to_string(link->holders) + " threads in turn, most of all ";
    text += model::thread_text(link->thread);
    if (link->is_repeated) break;
    text += link->awaited ? ", which waited for " + awaited_text(*link->awaited) +
                                location_text(episode.process, link->thread)
                          : ", which was " + past_place_text(episode.process, std::array{&link->thread});
  }
  return text;
}

}  // namespace

std::string episode_text(const EpisodeEvidence& episode) {
  std::vector<const model::Thread*> crowd;
  crowd.reserve(episode.crowd.size());
  for (const model::Thread& thread : episode.crowd) crowd.push_back(&thread);
  const model::Snapshot& process = episode.process;
  const EpisodeEvidence::Link& typical = episode.chain.front();
  std::string text;
  if (model::is_stopped(typical.thread.kernel_state)) {
    text = subject_text(crowd, "was", "were") + " stopped";
  } else if (typical.thread.kernel_state == model::KernelState::running) {
    const std::string function = classify::location_of(process, typical.thread).function;
    text = subject_text(crowd, "ran", "ran") + " without sleeping" +
           (function.empty() ? "" : ", mostly in " + function) +
           callers_text(process, std::array{&typical.thread});
  } else if (!typical.awaited) {
    text = subject_text(crowd, "was ", "were ") + (episode.lasting ? "" : "often ") +
           past_place_text(process, crowd);
  } else {
    const char* verb = episode.lasting ? "waited" : "kept waiting briefly";
    text = subject_text(crowd, verb, verb) +
           (episode.await_one_thing ? " for " : " for several things, such as ") +
           awaited_text(*typical.awaited) + location_text(process, crowd) + holders_text(episode);
  }
  if (!episode.saturated_pool.empty()) text += ", with no worker of pool " + episode.saturated_pool + " free";
  return episode.usual > 0 ? text + ", " + usual_text(episode.usual) : text;
}

std::string rejections_text(const std::string& pool, const model::PoolSample& total) {
  return "Pool " + pool + " rejected " + model::count_text(total.rejections, "task") + ", with up to " +
         std::to_string(total.active) + " running and " + std::to_string(total.queued) + " queued";
}

std::string unusual_crowd_text(std::size_t threads, std::string_view function, int usual) {
  return std::to_string(threads) + " threads are under " + model::short_function_name(function) + ", " +
         usual_text(usual) + '.';
}

}  // namespace threadvitals::wording
