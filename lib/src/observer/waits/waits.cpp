#include "observer/waits/waits.hpp"

#include <sys/syscall.h>

#include "observer/base/file.hpp"
#include "observer/model/spelling.hpp"
#include "observer/waits/lock_wait.hpp"
#include "observer/waits/system_call_wait.hpp"

namespace threadvitals::waits {
namespace {

std::string lock_name_at(std::uint64_t address, unwind::ModuleMap& modules) {
  unwind::Module* module = modules.module_at(address);
  const std::string name = module != nullptr ? module->names.variable_at(address - module->image.bias()) : "";
  return name.empty() ? model::hex_text(address) : name;
}

/// Returns whether the owner is sure enough for a finding, should the waiter prove not to have run.
bool add_owner(const live::Target& target, const source::Sample& sample, const LockWait& lock, bool shared,
               source::ThreadIds& ids, model::Wait& wait) {
  if (lock.owner == 0 || (lock.evidence == LockWait::Evidence::none && !sample.thread.frames.empty()))
    return false;
  errno = 0;
  const pid_t owner = ids.live_thread_with(target, lock.owner);
  if (owner == 0 && base::ran_short()) return false;
  // Any bytes can look like the id of a thread that is gone, a shared lock's owner may be in another
  // process, and a thread that is being joined is meant to exit.
  const bool may_be_abandoned =
      lock.evidence == LockWait::Evidence::call && !shared && lock.kind != model::WaitKind::join;
  if (owner == 0 && !may_be_abandoned) return false;
  // The owner may have unlocked and then exited since it was read.
  if (owner == 0 && read_lock_wait(sample.thread.id, *sample.call, sample.thread.frames) != lock) {
    return false;
  }
  wait.owner_id = owner;
  wait.owner_namespace_id = lock.owner;
  // The owner of a shared lock may be in another PID namespace, under a number that one of ours has.
  return lock.evidence != LockWait::Evidence::none && !(shared && target.in_other_namespace);
}

}  // namespace

void describe_waits(const live::Target& target, std::span<source::Sample* const> samples,
                    unwind::ModuleMap& modules, source::ThreadIds& ids) {
  proc::Resources resources;
  std::vector<source::Sample*> with_owner;
  for (source::Sample* sample : samples) {
    model::Thread& thread = sample->thread;
    const bool stopped = thread.kernel_state == 'T' || thread.kernel_state == 't';
    if (!sample->call) {
      if (thread.kernel_state != 'R' && !stopped) thread.state = model::ThreadState::waiting;
      continue;
    }
    // Stopped in its own code, it waits for nothing but to be let go.
    if (stopped && sample->call->number < 0) continue;

    model::Wait& wait = thread.wait.emplace(describe_wait(*sample->call, thread, resources));
    if (sample->call->number == SYS_futex) wait.lock_address = sample->call->arguments[0];
    if (const auto lock = read_lock_wait(thread.id, *sample->call, thread.frames)) {
      wait.kind = lock->kind;
      wait.lock_address = lock->address;
      const proc::Mapping* home = modules.mapping_at(lock->address);
      const bool shared = home == nullptr || home->shared;
      if (add_owner(target, *sample, *lock, shared, ids, wait)) with_owner.push_back(sample);
    }
    if (wait.lock_address != 0) wait.lock_name = lock_name_at(wait.lock_address, modules);
    thread.state = state_of(wait);
  }
  // Only now, so that there was one stretch of time in which all these slept and all owners were read.
  for (source::Sample* sample : with_owner)
    sample->thread.wait->confirmed = sample->still_asleep(target.tasks);
}

}  // namespace threadvitals::waits
