#include "observer/waits/confirmation.hpp"

#include <algorithm>
#include <thread>
#include <unordered_map>

#include "observer/model/cycles.hpp"
#include "observer/model/lookup.hpp"
#include "observer/waits/system_call_wait.hpp"
#include "observer/waits/wakeups.hpp"

namespace threadvitals::waits {
namespace {

using Cycle = std::vector<const Claim*>;

model::Wait& wait_of(const Claim& claim) { return *claim.sample->thread.wait; }

bool lock_is_unchanged(const Claim& claim) {
  const source::ProcessSource& source = claim.scene->source;
  const auto futex =
      FutexWait::of(source, original_call(source, *claim.sample->call), claim.scene, claim.sample);
  return futex && read_lock_wait(*futex) == claim.lock;
}

/// A thread that has just been woken is soon back in its wait, if it is.
template <class Check>
bool holds_soon(Check check) {
  for (int attempt = 0; attempt < 20; ++attempt) {
    if (const std::optional<bool> answer = check()) return *answer;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return false;
}

bool is_back_in_its_wait(const Claim& claim) {
  return holds_soon([&]() -> std::optional<bool> {
    const auto call = claim.scene->source.system_call(claim.sample->thread.id);
    if (call && call->running) return std::nullopt;
    return call && call->stack_pointer == claim.sample->call->stack_pointer &&
           call->program_counter == claim.sample->call->program_counter;
  });
}

/// If it is back in its wait, makes `stood_still` count from now.
bool restart_count(const Claim& claim) {
  model::Thread& thread = claim.sample->thread;
  const auto counts = is_back_in_its_wait(claim) ? claim.scene->source.run_counts(thread.id) : std::nullopt;
  if (counts) thread.run_count = counts->run_count;
  return counts.has_value();
}

bool stood_still(const Claim& claim) {
  // A lock that counts its changes of hands proves it for a waiter that keeps waking.
  if (claim.lock && claim.lock->progress_address != 0)
    return is_back_in_its_wait(claim) && lock_is_unchanged(claim);
  // A task can move on, and a pool change, while the waiter sleeps.
  const bool tagged = claim.lock && (claim.lock->task || !claim.lock->pool.empty());
  return (!tagged || lock_is_unchanged(claim)) && claim.scene->source.is_still_waiting(*claim.sample);
}

std::vector<Cycle> cycles_among(std::span<const Claim> claims) {
  std::unordered_map<int, std::size_t> places;
  for (std::size_t i = 0; i < claims.size(); ++i) places[claims[i].sample->thread.id] = i;
  model::Releasers owners(claims.size());
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (const auto owner = places.find(wait_of(claims[i]).owner_id); owner != places.end())
      owners[i] = {owner->second};
  }
  std::vector<Cycle> cycles;
  for (const model::Cycle& found : model::find_cycles(owners)) {
    Cycle& cycle = cycles.emplace_back();
    for (const std::size_t i : found.round) cycle.push_back(&claims[i]);
  }
  return cycles;
}

bool is_confirmed(const Cycle& cycle) {
  return std::ranges::all_of(cycle, [](const Claim* claim) { return wait_of(*claim).confirmed; });
}

/// A signal handler that runs in a deadlocked thread does not end the deadlock. It only spoils a long stretch
/// of time, so this tries a short one, for the cycle alone.
void confirm_afresh(const Cycle& cycle) {
  const auto in_all = [&](auto check) {
    return std::ranges::all_of(cycle, [&](const Claim* claim) { return check(*claim); });
  };
  const auto unchanged = [](const Claim& claim) { return !claim.lock || lock_is_unchanged(claim); };
  const bool confirmed =
      in_all(restart_count) && in_all(stood_still) && in_all(unchanged) && in_all(stood_still);
  for (const Claim* claim : cycle) wait_of(*claim).confirmed = confirmed;
}

bool must_settle(const Cycle& cycle) {
  return cycle.size() == 1 ||
         std::ranges::any_of(cycle, [](const Claim* claim) { return claim->lock && claim->lock->inferred; });
}

/// Whoever would open a gate cannot do so while it is stopped.
bool is_held_still(const Scene& scene) {
  return scene.source.is_frozen() || std::ranges::any_of(scene.samples, [](const source::Sample* sample) {
           return model::is_stopped(sample->thread.kernel_state);
         });
}

/// For how long a cycle is known to have got no further, while its process could run.
double seconds_unmoved(const Cycle& cycle, bool held_still) {
  double least = settling_seconds;
  for (const Claim* claim : cycle) {
    const model::Wait& wait = wait_of(*claim);
    const double asleep = held_still ? 0 : model::seconds_asleep(claim->sample->thread);
    least = std::min(least, std::max(std::min(asleep, wait.seconds_since_progress.value_or(asleep)),
                                     wait.unchanged_seconds.value_or(0)));
  }
  return least;
}

/// Whether each thread stands still until `end`, or only handles signals.
bool stays_until(const Cycle& cycle, std::chrono::steady_clock::time_point end, bool has_settled) {
  std::unordered_map<const Claim*, std::optional<SignalTrace>> traces;
  for (const Claim* claim : cycle) traces[claim] = signal_trace(claim->scene->source, *claim->sample->call);
  const auto stays = [&](const Claim* claim) {
    if (stood_still(*claim)) return true;
    source::Sample& sample = *claim->sample;
    return restart_count(*claim) && (!claim->lock || lock_is_unchanged(*claim)) &&
           explain_wakeup(claim->scene->source, sample.thread.id, *sample.call, traces[claim], has_settled) ==
               Wakeup::signal;
  };
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    const bool last = std::chrono::steady_clock::now() >= end;
    if (!std::ranges::all_of(cycle, stays)) return false;
    if (last) return true;
  }
}

/// Whether a thread of the program, other than a Monitor's, was about to do something of its own accord.
bool would_go_on(const Scene& scene, const source::Sample& sample) {
  const model::Thread& thread = sample.thread;
  if (thread.wait && (!thread.wait->timed || model::is_lock(thread.wait->kind) ||
                      has_long_limit(scene.source, original_call(scene.source, *sample.call))))
    return false;
  const auto is_ours = [&](const model::Frame& frame) {
    return frame.function.starts_with("threadvitals::") ||
           (frame.module &&
            scene.modules.listed()[*frame.module]->header.path.find("/libthreadvitals") != std::string::npos);
  };
  return thread.task || std::ranges::none_of(thread.frames, is_ours);
}

/// Nothing if time cannot tell, since it does not pass for the process.
std::optional<bool> has_settled(const Cycle& cycle, std::chrono::steady_clock::time_point start,
                                bool may_linger) {
  const Claim& first = *cycle.front();
  const Scene& scene = *first.scene;
  if (scene.recorded) {
    const bool may_be_gate = cycle.size() == 1 && wait_of(first).kind == model::WaitKind::mutex &&
                             std::ranges::any_of(scene.samples, [&](const source::Sample* sample) {
                               return would_go_on(scene, *sample);
                             });
    return may_be_gate ? std::nullopt : std::optional(is_confirmed(cycle));
  }
  if (wait_of(first).signals_events) return false;
  const bool held_still = is_held_still(scene);
  const std::chrono::duration<double> left(settling_seconds - seconds_unmoved(cycle, held_still));
  if (left.count() <= 0) return stays_until(cycle, start, true);
  if (held_still) return std::nullopt;
  return may_linger &&
         stays_until(cycle, start + std::chrono::ceil<std::chrono::milliseconds>(left), false) &&
         !scene.source.is_frozen();
}

}  // namespace

std::string confirm(std::span<const Claim> claims, bool may_linger) {
  for (const Claim& claim : claims) wait_of(claim).confirmed = stood_still(claim);
  const auto start = std::chrono::steady_clock::now();
  std::string undecided;
  for (const Cycle& cycle : cycles_among(claims)) {
    if (!must_settle(cycle)) {
      for (int attempt = 0; attempt < 3 && !is_confirmed(cycle); ++attempt) confirm_afresh(cycle);
      continue;
    }
    const std::optional<bool> settled = has_settled(cycle, start, may_linger);
    for (const Claim* claim : cycle) wait_of(*claim).confirmed = settled == true;
    if (settled) continue;
    const Claim& first = *cycle.front();
    undecided = "thread " + std::to_string(first.sample->thread.id) + " waits for " +
                wait_of(first).lock_name + (cycle.size() == 1 ? ", which it holds itself" : " in a cycle") +
                ", but a " + (first.scene->recorded ? "core file" : "stopped process") +
                " cannot show whether another thread would unlock it";
  }
  return undecided;
}

}  // namespace threadvitals::waits
