#include "observer/snapshot/snapshotter.hpp"

#include <pthread.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "observer/snapshot/stack_collector.hpp"
#include "observer/source/live/ptrace_interrupter.hpp"
#include "observer/source/live/signal_interrupter.hpp"
#include "observer/source/process_gone.hpp"
#include "observer/waits/lock_wait.hpp"
#include "observer/waits/waits.hpp"

namespace threadvitals::snapshot {
namespace {

/// Descriptors are closed in destructors, where a cancellation of the calling thread would end the process.
class CancellationDeferred {
 public:
  CancellationDeferred() { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  CancellationDeferred(const CancellationDeferred&) = delete;
  CancellationDeferred& operator=(const CancellationDeferred&) = delete;
  ~CancellationDeferred() { ::pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

std::vector<source::Sample> samples_for(const live::Target& target, std::vector<int> only) {
  std::sort(only.begin(), only.end());
  std::vector<source::Sample> samples;
  samples.reserve(only.empty() ? target.threads.size() : only.size());
  for (const pid_t id : target.threads) {
    if (only.empty() || std::binary_search(only.begin(), only.end(), id)) samples.push_back({{.id = id}});
  }
  return samples;
}

void assign_workers(const std::vector<model::Pool>& pools, std::span<source::Sample> samples) {
  std::unordered_map<int, model::Thread*> threads;
  for (source::Sample& sample : samples) threads.emplace(sample.thread.namespace_id, &sample.thread);
  for (const model::Pool& pool : pools) {
    for (const model::Worker& worker : pool.workers) {
      const auto found = threads.find(worker.namespace_thread_id);
      if (found == threads.end()) continue;
      model::Thread& thread = *found->second;
      // A thread can serve several probes: the one whose task it runs counts.
      if (thread.task && !worker.task) continue;
      thread.pool = pool.name;
      if (!worker.task) continue;
      thread.task = worker.task->label;
      thread.task_seconds = worker.task->seconds;
    }
  }
}

std::vector<source::Sample*> in_copying_order(std::span<source::Sample> samples,
                                              const std::string& first_pool) {
  std::vector<source::Sample*> order;
  for (source::Sample& sample : samples) order.push_back(&sample);
  if (!first_pool.empty()) {
    std::stable_partition(order.begin(), order.end(),
                          [&](source::Sample* s) { return s->thread.pool == first_pool; });
  }
  return order;
}

void name_threads(std::span<model::Thread* const> threads, const unwind::ModuleMap& modules, bool lines,
                  std::vector<std::string>& notes) {
  std::vector<symbols::ModuleNames*> names;
  for (unwind::Module* module : modules.listed()) names.push_back(&module->names);
  for (std::string& note : symbols::name_frames(threads, names, lines)) {
    if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
  }
}

void list_modules(const unwind::ModuleMap& modules, model::Snapshot& snapshot) {
  for (const unwind::Module* module : modules.listed()) {
    const std::string& path = module->header.path;
    snapshot.modules.push_back({.name = path.substr(path.rfind('/') + 1),
                                .path = path,
                                .build_id = module->image.build_id(),
                                .load_bias = module->image.bias()});
    if (!module->names.lacks_files()) continue;
    snapshot.notes.push_back(path +
                             (module->header.deleted ? " was deleted or replaced" : " cannot be read") +
                             ", so only its exported functions have names. Give its debug file with "
                             "--debug-dir, or run as root.");
  }
}

/// A child inherits its parent's locks as they were, but none of the threads that held them.
void note_locks_from_parent(const live::Target& target, pid_t parent, model::Snapshot& snapshot) {
  if (target.in_other_namespace) return;
  for (const model::Thread& thread : snapshot.threads) {
    if (!thread.wait || thread.wait->owner_id != 0 || thread.wait->owner_namespace_id == 0) continue;
    const int owner = thread.wait->owner_namespace_id;
    if (!proc::TaskFolder(parent).stat(owner)) continue;
    snapshot.notes.push_back("Thread " + std::to_string(owner) +
                             " is gone only from this process. It lives on in the parent, pid " +
                             std::to_string(parent) + ", which called fork while it held " +
                             thread.wait->lock_name + '.');
    return;
  }
}

std::string host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

}  // namespace

struct Snapshotter::State {
  explicit State(SnapshotterOptions options)
      : pid(options.pid), modules(std::move(options.debug_directories)), by_signal(options.signal) {}

  live::Target open() const { return live::open_target(pid != 0 ? pid : ::getpid()); }

  /// Returns when the first stack was copied.
  std::optional<model::Time> read_stacks(const live::Target& target, const Request& request,
                                         std::vector<source::Sample*> order,
                                         std::vector<std::string>& notes) {
    StackCollector collector(target, request, modules,
                             target.is_self ? static_cast<live::Interrupter&>(by_signal) : by_ptrace);
    collector.collect(order);
    std::erase_if(order, [](const source::Sample* sample) { return sample->gone; });
    std::vector<model::Thread*> threads(order.size());
    std::transform(order.begin(), order.end(), threads.begin(),
                   [](source::Sample* sample) { return &sample->thread; });
    name_threads(threads, modules, request.lines, notes);
    waits::describe_waits(target, order, modules, ids);
    // Last, because a waiter that has been interrupted can no longer be confirmed.
    if (request.thorough) name_threads(collector.complete(order), modules, request.lines, notes);
    return collector.first_copy_time();
  }

  const pid_t pid;
  /// Guards all below.
  std::mutex turn;
  unwind::ModuleMap modules;
  source::ThreadIds ids;
  live::SignalInterrupter by_signal;
  live::PtraceInterrupter by_ptrace;
};

Snapshotter::Snapshotter(SnapshotterOptions options) : state_(std::make_unique<State>(std::move(options))) {}

Snapshotter::~Snapshotter() = default;

model::Snapshot Snapshotter::take(const Request& request, std::vector<model::Pool> pools) {
  const CancellationDeferred deferred;
  const std::lock_guard turn(state_->turn);
  const live::Target target = state_->open();
  state_->ids.begin(target);
  std::vector<source::Sample> samples = samples_for(target, request.only_threads);
  for (source::Sample& sample : samples)
    sample.thread.namespace_id = state_->ids.namespace_id_of(target, sample.thread.id);
  assign_workers(pools, samples);

  state_->modules.begin(target.live_thread);
  model::Snapshot snapshot{.time = std::chrono::system_clock::now(),
                           .host = host_name(),
                           .pid = target.pid,
                           .pools = std::move(pools),
                           .stacks_readable = target.system_calls_readable,
                           .notes = target.notes};
  snapshot.time =
      state_->read_stacks(target, request, in_copying_order(samples, request.first_pool), snapshot.notes)
          .value_or(snapshot.time);
  list_modules(state_->modules, snapshot);
  state_->modules.end();

  snapshot.threads.reserve(samples.size());
  for (source::Sample& sample : samples) {
    if (!sample.gone) snapshot.threads.push_back(std::move(sample.thread));
  }
  const auto leader = target.tasks.stat(target.pid);
  if (leader) note_locks_from_parent(target, leader->parent, snapshot);
  if (leader ? leader->state == 'Z' && leader->threads == 1 : errno == ENOENT || errno == ESRCH) {
    if (snapshot.threads.empty()) {
      throw source::ProcessGone("process " + std::to_string(target.pid) +
                                " exited before its threads were read");
    }
    snapshot.notes.emplace_back("The process exited during the dump, so threads and frames may be missing.");
  }
  return snapshot;
}

std::vector<int> Snapshotter::threads_waiting_for_owners() const {
  const live::Target target = state_->open();
  std::vector<int> waiting;
  if (!target.system_calls_readable) return waiting;
  for (const pid_t id : target.threads) {
    const auto call = target.tasks.system_call(id);
    const auto lock = call ? waits::read_lock_wait(id, *call, {}) : std::nullopt;
    if (lock && lock->owner != 0) waiting.push_back(id);
  }
  return waiting;
}

}  // namespace threadvitals::snapshot
