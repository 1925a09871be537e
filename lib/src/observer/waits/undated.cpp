#include "observer/waits/undated.hpp"

#include <algorithm>
#include <set>
#include <thread>
#include <vector>

#include "observer/model/lookup.hpp"
#include "observer/model/wait_graph.hpp"

namespace threadvitals::waits {
namespace {

constexpr double longest_watch_seconds = 10;

struct UndatedWait {
  const Scene* scene;
  source::Sample* sample;
  double seconds_needed;
};

bool may_have_slept(const source::Sample& sample, double seconds) {
  return sample.undated || model::seconds_asleep(sample.thread) >= seconds;
}

bool may_have_stall(const Scene& scene, double stall_after) {
  return stall_after > 0 && std::ranges::any_of(scene.samples, [&](const source::Sample* sample) {
           return model::may_stall(sample->thread) && may_have_slept(*sample, stall_after);
         });
}

/// A waiter that keeps waking, and a writer to TCP, are timed by the sleep of whoever they wait for.
struct Counterparts {
  std::set<int> threads;
  std::set<int> processes;
};

Counterparts counterparts_in(std::span<const Scene* const> scenes, double stall_after) {
  Counterparts counterparts;
  for (const Scene* scene : scenes) {
    for (const source::Sample* sample : scene->samples) {
      if (!model::may_stall(sample->thread)) continue;
      const model::Wait& wait = *sample->thread.wait;
      if (wait.restless) counterparts.threads.insert(wait.owner_id);
      if (wait.resource.kind == model::Resource::Kind::tcp && may_have_slept(*sample, stall_after))
        counterparts.processes.insert(wait.owner_pids.begin(), wait.owner_pids.end());
    }
  }
  return counterparts;
}

}  // namespace

void time_undated_waits(std::span<const Scene* const> scenes, std::chrono::duration<double> stall_after,
                        std::chrono::duration<double> exhausted_after) {
  const bool stall_possible = std::ranges::any_of(
      scenes, [&](const Scene* scene) { return may_have_stall(*scene, stall_after.count()); });
  const Counterparts counterparts = counterparts_in(scenes, stall_after.count());
  std::vector<UndatedWait> watched;
  for (const Scene* scene : scenes) {
    for (source::Sample* sample : scene->samples) {
      const model::Thread& thread = sample->thread;
      if (!sample->undated || model::is_stopped(thread.kernel_state)) continue;
      const bool in_stall = (stall_possible && (model::may_stall(thread) || model::has_edge(thread))) ||
                            counterparts.threads.contains(thread.id) ||
                            counterparts.processes.contains(scene->source.pid());
      const double needed =
          std::max(in_stall ? stall_after.count() : 0, scene->clients_wait ? exhausted_after.count() : 0);
      if (model::seconds_asleep(thread) < needed)
        watched.push_back({scene, sample, std::min(needed, longest_watch_seconds)});
    }
  }

  const auto start = std::chrono::steady_clock::now();
  while (!watched.empty()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    std::erase_if(watched, [&](const UndatedWait& wait) {
      if (!wait.scene->source.is_still_waiting(*wait.sample)) return true;
      model::Thread& thread = wait.sample->thread;
      thread.quiet_seconds = std::max(seconds, model::seconds_asleep(thread));
      return seconds >= wait.seconds_needed;
    });
  }
}

}  // namespace threadvitals::waits
