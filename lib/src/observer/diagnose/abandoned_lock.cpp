#include <map>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

bool waits_on_the_dead(const model::Snapshot& snapshot, const model::Thread& thread) {
  if (!thread.wait || !thread.wait->confirmed || !model::is_lock(thread.wait->kind)) return false;
  if (thread.wait->owner_id == 0) return thread.wait->owner_namespace_id != 0;
  // A main thread that has exited stays listed, as a zombie, while others live.
  const model::Thread* owner = model::owner_of(snapshot, thread);
  return owner != nullptr && owner->kernel_state == model::KernelState::zombie;
}

}  // namespace

std::vector<model::Finding> abandoned_locks(const model::Snapshot& snapshot) {
  std::map<std::uint64_t, std::vector<const model::Thread*>> waiters_by_lock;
  for (const model::Thread& thread : snapshot.threads) {
    if (waits_on_the_dead(snapshot, thread)) waiters_by_lock[thread.wait->lock_address].push_back(&thread);
  }
  std::vector<model::Finding> found;
  for (const auto& [address, waiters] : waiters_by_lock) {
    const model::Thread& first = *waiters.front();
    std::string summary =
        "Lock " + lock_text(first) + " is held by thread " + std::to_string(first.wait->owner_namespace_id) +
        ", which has exited: " + model::thread_text(first) + " waits for it" + under_frame(snapshot, first);
    if (waiters.size() > 1) summary += ", with " + model::count_text(waiters.size() - 1, "other thread");
    found.push_back({.kind = model::Kind::abandoned_lock,
                     .summary = std::move(summary),
                     .thread_ids = ids_of(waiters),
                     .root_thread_id = first.id,
                     .shared_cause = {model::Cause::Type::thread,
                                      static_cast<std::uint64_t>(first.wait->owner_namespace_id)}});
  }
  return found;
}

}  // namespace threadvitals::diagnose
