#include "observer/waits/waits.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <map>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/source/monitor_threads.hpp"
#include "observer/waits/process_wait.hpp"
#include "observer/waits/system_call_wait.hpp"
#include "observer/waits/wakeups.hpp"

namespace threadvitals::waits {
namespace {

/// A wait that is shorter than this is not worth a look into other processes.
constexpr double lasting_seconds = 1;

bool may_have_lasted(const model::Thread& thread) {
  return !thread.wait_seconds || *thread.wait_seconds >= lasting_seconds;
}

class WaitDescriber {
 public:
  explicit WaitDescriber(const Scene& scene) : scene_(scene), kernel_(scene.source.kernel()) {}

  Waits describe_all() {
    read_futex_names();
    for (source::Sample* sample : scene_.samples) {
      model::Thread& thread = sample->thread;
      const bool stopped = model::is_stopped(thread.kernel_state);
      if (!sample->call) {
        if (thread.kernel_state != model::KernelState::running && !stopped)
          thread.state = model::ThreadState::waiting;
      } else if (!stopped || sample->call->number >= 0) {
        // One that was stopped in its own code waits for nothing but to be let go.
        describe(*sample);
      }
    }
    if (kernel_ != nullptr && kernel_->has_missed_sockets()) {
      waits_.notes.emplace_back(
          "There are too many sockets in its network namespace to read them all. Those shown as socket:[N] "
          "were not identified, so a wait on one raises no finding.");
    }
    return std::move(waits_);
  }

 private:
  /// All at once, since each look-up of a new name is a pass over a module's symbols.
  void read_futex_names() {
    std::map<unwind::Module*, std::vector<std::uint64_t>> wanted;
    for (const source::Sample* sample : scene_.samples) {
      if (!sample->call || sample->call->number != SYS_futex) continue;
      const std::uint64_t word = sample->call->arguments[0];
      if (unwind::Module* module = scene_.modules.module_at(word))
        wanted[module].push_back(word - module->image.bias());
    }
    for (auto& [module, addresses] : wanted) module->names.read_names(std::move(addresses));
  }

  void describe(source::Sample& sample) {
    model::Thread& thread = sample.thread;
    const source::SystemCall call = original_call(scene_.source, *sample.call);
    model::Wait& wait = thread.wait.emplace(wait_in(call, thread.kernel_state));
    if (thread.kernel_state == model::KernelState::uninterruptible && kernel_ != nullptr)
      wait.kernel_function = kernel_->kernel_function(thread.id);
    if (const auto futex = FutexWait::of(scene_.source, call, &scene_, &sample)) {
      describe_futex(*futex, sample);
    } else if (!thread.pool.empty() || !source::has_own_descriptors(thread.name)) {
      name_subject(call, scene_, wait);
      if (kernel_ != nullptr) find_processes(call, sample);
    }
    thread.state = state_of(wait);
  }

  void describe_futex(const FutexWait& futex, source::Sample& sample) {
    model::Wait& wait = *sample.thread.wait;
    const std::optional<LockWait> lock = read_lock_wait(futex);
    wait.lock_address = lock ? lock->address : futex.word;
    wait.lock_name = lock && !lock->name.empty() ? lock->name : name_at(wait.lock_address);
    const auto search = scene_.holders.lower_bound({futex.word, 0});
    wait.needs_all_stacks =
        !scene_.has_all_threads && search != scene_.holders.end() && search->first.first == futex.word;
    if (!lock) return;

    wait.kind = lock->kind;
    wait.timed = wait.timed && !lock->restless;
    wait.signals_events = lock->signals_events;
    wait.progress_address = lock->progress_address;
    if (!lock->note.empty()) add_note(lock->note);
    const bool for_pool = lock->owner == 0 && !lock->pool.empty();
    if (for_pool ? lock->evidence != LockWait::Evidence::none : add_owner(futex, *lock, wait))
      waits_.claims.push_back({&scene_, &sample, lock});
    wait.task = lock->task;
    // A task whose thread is gone must not pass for one that is queued.
    if (for_pool || wait.owner_id != 0) wait.pool = lock->pool;
    wait.restless =
        lock->restless || (wait.owner_id != 0 && !scene_.recorded && !may_have_lasted(sample.thread) &&
                           signal_trace(scene_.source, *sample.call));
  }

  /// Returns whether the owner is sure enough for a finding.
  bool add_owner(const FutexWait& futex, const LockWait& lock, model::Wait& wait) {
    if (lock.owner == 0 || (lock.evidence == LockWait::Evidence::none && !futex.frames.empty())) return false;
    const std::optional<pid_t> owner = owner_with(lock.owner);
    if (!owner) return false;
    const source::Mapping* home = scene_.modules.mapping_at(lock.address);
    const bool shared = home == nullptr || home->shared;
    if (*owner == 0)
      return shared ? add_owner_elsewhere(home, lock, wait) : add_missing_owner(futex, lock, wait);

    wait.owner_id = *owner;
    wait.owner_namespace_id = lock.owner;
    // The owner of a shared lock may be in another PID namespace, under a number that one of ours has.
    return lock.evidence != LockWait::Evidence::none && !(shared && scene_.source.in_other_namespace());
  }

  /// For a lock in shared memory. It is never called abandoned, since its owner may be out of our sight.
  bool add_owner_elsewhere(const source::Mapping* home, const LockWait& lock, model::Wait& wait) {
    const auto owner =
        home != nullptr && kernel_ != nullptr ? kernel_->thread_sharing(*home, lock.owner) : std::nullopt;
    if (!owner) return false;
    wait.owner_id = owner->thread;
    wait.owner_namespace_id = lock.owner;
    wait.owner_pids = {owner->process};
    return lock.evidence != LockWait::Evidence::none;
  }

  bool add_missing_owner(const FutexWait& futex, const LockWait& lock, model::Wait& wait) {
    // Any bytes can look like the id of a thread that is gone, and a thread that is being joined is meant to
    // exit.
    if (lock.evidence != LockWait::Evidence::call || lock.kind == model::WaitKind::join) return false;
    // The owner may have unlocked and then exited since it was read.
    if (read_lock_wait(futex) != lock) return false;

    const auto fate = kernel_ != nullptr ? kernel_->missing_owner(lock.owner) : fate_by_id(futex, lock.owner);
    if (fate == source::MissingOwner::unknown) return false;
    wait.owner_namespace_id = lock.owner;
    if (fate == source::MissingOwner::forked_us) {
      const pid_t main_thread = scene_.source.pid();
      wait.owner_namespace_id = scene_.source.namespace_id(main_thread);
      wait.owner_id = owner_with(wait.owner_namespace_id).value_or(0);
    } else if (fate == source::MissingOwner::left_in_parent) {
      add_note("Thread " + std::to_string(lock.owner) +
               " is gone only from this process. It lives on in the parent, pid " +
               std::to_string(kernel_->parent()) + ", which called fork while it held " + wait.lock_name +
               '.');
    }
    return true;
  }

  /// An id below a forked process's own is from before the fork, and may be that of the thread which lives on
  /// as the main thread. That one could still unlock, unless it is the waiter.
  source::MissingOwner fate_by_id(const FutexWait& futex, pid_t owner) const {
    const source::ProcessSource& process = scene_.source;
    const bool may_live_on = process.was_forked() && owner < process.namespace_id(process.pid()) &&
                             futex.sample->thread.id != process.pid();
    return may_live_on ? source::MissingOwner::unknown : source::MissingOwner::exited;
  }

  void find_processes(const source::SystemCall& call, source::Sample& sample) {
    model::Wait& wait = *sample.thread.wait;
    const bool widely = !scene_.brief && (scene_.clients_wait || may_have_lasted(sample.thread));
    const ProcessWait waiting{scene_, *kernel_, call, sample.thread, wait, widely};
    for (const auto read : {read_file_lock, read_child, read_other_end}) {
      auto processes = read(waiting);
      if (!processes) continue;
      wait.owner_pids = std::move(processes->pids);
      const bool heeds_signals = sample.thread.kernel_state != model::KernelState::uninterruptible;
      if (processes->complete && !wait.owner_pids.empty() &&
          !(heeds_signals && may_time_out(scene_.source, sample.thread.id, *sample.call))) {
        waits_.claims.push_back({&scene_, &sample});
      }
      return;
    }
  }

  /// An owner is looked up once for all its waiters.
  std::optional<pid_t> owner_with(pid_t namespace_id) {
    if (const auto known = owners_.find(namespace_id); known != owners_.end()) return known->second;
    const auto owner = scene_.ids.live_thread_with(scene_.source, namespace_id);
    if (owner) owners_[namespace_id] = *owner;
    return owner;
  }

  const std::string& name_at(std::uint64_t address) {
    std::string& name = names_[address];
    if (name.empty()) name = variable_at(scene_, address);
    if (name.empty()) name = model::hex_text(address);
    return name;
  }

  void add_note(const std::string& note) {
    constexpr std::size_t most_notes = 4;
    if (waits_.notes.size() < most_notes && std::ranges::count(waits_.notes, note) == 0)
      waits_.notes.push_back(note);
  }

  const Scene& scene_;
  source::KernelView* const kernel_;
  std::map<pid_t, pid_t> owners_;
  std::map<std::uint64_t, std::string> names_;
  Waits waits_;
};

}  // namespace

Waits describe_waits(const Scene& scene) { return WaitDescriber(scene).describe_all(); }

model::Wait apparent_wait(const source::Memory& memory, const source::SystemCall& call) {
  const source::SystemCall original = original_call(memory, call);
  model::Wait wait = wait_in(original, model::KernelState::sleeping);
  const auto futex = FutexWait::of(memory, original);
  if (const auto lock = futex ? read_lock_wait(*futex) : std::nullopt) {
    wait.kind = lock->kind;
    wait.lock_address = lock->address;
    wait.owner_namespace_id = lock->owner;
  }
  return wait;
}

}  // namespace threadvitals::waits
