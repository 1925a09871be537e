#include "observer/waits/confirmation.hpp"

#include <algorithm>
#include <thread>
#include <unordered_map>

#include "observer/model/lookup.hpp"
#include "observer/waits/system_call_wait.hpp"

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

bool stood_still(const Claim& claim) {
  // A lock that counts its changes of hands proves it for a waiter that keeps waking.
  if (claim.lock && claim.lock->progress_address != 0)
    return is_back_in_its_wait(claim) && lock_is_unchanged(claim);
  // A task can move on, and a pool change, while the waiter sleeps.
  const bool tagged = claim.lock && (claim.lock->task || !claim.lock->pool.empty());
  return (!tagged || lock_is_unchanged(claim)) && claim.scene->source.is_still_waiting(*claim.sample);
}

std::vector<Cycle> cycles_among(std::span<const Claim> claims) {
  std::unordered_map<int, const Claim*> unvisited;
  for (const Claim& claim : claims) unvisited.emplace(claim.sample->thread.id, &claim);
  std::vector<Cycle> cycles;
  for (const Claim& start : claims) {
    Cycle path;
    int id = start.sample->thread.id;
    while (auto next = unvisited.extract(id)) {
      path.push_back(next.mapped());
      id = wait_of(*path.back()).owner_id;
    }
    const auto entry =
        std::ranges::find(path, id, [](const Claim* claim) { return claim->sample->thread.id; });
    if (entry != path.end()) cycles.emplace_back(entry, path.end());
  }
  return cycles;
}

bool is_confirmed(const Cycle& cycle) {
  return std::ranges::all_of(cycle, [](const Claim* claim) { return wait_of(*claim).confirmed; });
}

/// A signal handler that runs in a deadlocked thread does not end the deadlock. It only spoils a long stretch
/// of time, so this tries a short one, for the cycle alone.
void confirm_afresh(const Cycle& cycle) {
  for (const Claim* claim : cycle) {
    const auto counts = is_back_in_its_wait(*claim)
                            ? claim->scene->source.run_counts(claim->sample->thread.id)
                            : std::nullopt;
    if (!counts) return;
    claim->sample->thread.run_count = counts->run_count;
  }
  const auto in_all = [&](auto check) {
    return std::ranges::all_of(cycle, [&](const Claim* claim) { return check(*claim); });
  };
  const auto unchanged = [](const Claim& claim) { return !claim.lock || lock_is_unchanged(claim); };
  const bool confirmed = in_all(stood_still) && in_all(unchanged) && in_all(stood_still);
  for (const Claim* claim : cycle) wait_of(*claim).confirmed = confirmed;
}

bool must_settle(const Cycle& cycle) {
  if (cycle.front()->scene->recorded) return false;
  return cycle.size() == 1 ||
         std::ranges::any_of(cycle, [](const Claim* claim) { return claim->lock && claim->lock->inferred; });
}

void let_settle(const Cycle& cycle, std::chrono::steady_clock::time_point start, bool may_linger) {
  double asleep = settling_seconds;
  for (const Claim* claim : cycle) asleep = std::min(asleep, model::seconds_asleep(claim->sample->thread));
  const auto settled_at = start + std::chrono::duration<double>(settling_seconds - asleep);
  const auto is_still = [&] {
    return std::ranges::all_of(cycle, [](const Claim* claim) { return stood_still(*claim); });
  };

  bool confirmed = !wait_of(*cycle.front()).signals_events && (may_linger || asleep >= settling_seconds);
  while (confirmed && asleep < settling_seconds) {
    const bool last = std::chrono::steady_clock::now() >= settled_at;
    confirmed = is_still();
    if (last) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  for (const Claim* claim : cycle) wait_of(*claim).confirmed = confirmed;
}

}  // namespace

void confirm(std::span<const Claim> claims, bool may_linger) {
  for (const Claim& claim : claims) wait_of(claim).confirmed = stood_still(claim);
  const auto start = std::chrono::steady_clock::now();
  for (const Cycle& cycle : cycles_among(claims)) {
    if (must_settle(cycle)) {
      if (is_confirmed(cycle)) let_settle(cycle, start, may_linger);
      continue;
    }
    for (int attempt = 0; attempt < 3 && !is_confirmed(cycle); ++attempt) confirm_afresh(cycle);
  }
}

}  // namespace threadvitals::waits
