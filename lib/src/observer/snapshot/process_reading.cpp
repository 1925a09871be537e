#include "observer/snapshot/process_reading.hpp"

#include <algorithm>
#include <unordered_map>

#include "observer/classify/role.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/snapshot/core_copies.hpp"
#include "observer/snapshot/pools/queue_head.hpp"
#include "observer/snapshot/stack_unwinder.hpp"
#include "observer/source/live/thread_timings.hpp"
#include "observer/source/process_gone.hpp"
#include "observer/unwind/unwinder.hpp"
#include "observer/waits/progress.hpp"

namespace threadvitals::snapshot {
namespace {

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
      thread.task_long_lived = worker.task->exempt;
      thread.context = worker.task->context;
    }
  }
}

void list_modules(const unwind::ModuleMap& modules, model::Snapshot& snapshot) {
  for (const unwind::Module* module : modules.listed()) {
    const std::string& path = module->header.path;
    snapshot.modules.push_back({.name = path.substr(path.rfind('/') + 1),
                                .path = path,
                                .build_id = module->image.build_id(),
                                .load_bias = module->image.bias()});
    // A core file has its own notes on the files that it lacks.
    if (snapshot.recorded || !module->names.lacks_files()) continue;
    snapshot.notes.push_back(path +
                             (module->header.deleted ? " was deleted or replaced" : " cannot be read") +
                             std::string(symbols::only_exported_names_note) +
                             " Give its debug file with --debug-dir, or run as root.");
  }
}

/// A futex wait with no stack may be for a lock that only a stack can tell.
bool is_unchecked(const source::Sample& sample) {
  const model::Thread& thread = sample.thread;
  return !sample.gone &&
         (sample.unread || (thread.wait && thread.wait->lock_address != 0 && thread.frames.empty()));
}

std::string unchecked_threads(std::span<const source::Sample> samples) {
  const auto first = std::ranges::find_if(samples, is_unchecked);
  if (first == samples.end()) return {};
  const std::string& problem = first->thread.stack_problem;
  return model::count_text(std::ranges::count_if(samples, is_unchecked), "thread") + " could not be read (" +
         (problem.empty() ? "this kernel does not count how often a thread runs" : problem) + ')';
}

/// A deadlock of mutexes that record no owner can only show as a stall, and so not at once.
std::string undecided_mutex_wait(const model::Snapshot& snapshot, std::span<const source::Sample> samples) {
  for (const source::Sample& sample : samples) {
    const model::Thread& thread = sample.thread;
    if (!thread.wait || thread.wait->kind != model::WaitKind::mutex || thread.wait->timed ||
        thread.wait->owner_namespace_id != 0)
      continue;
    const double seconds = model::seconds_asleep(thread);
    if (snapshot.recorded || (seconds >= 1 && seconds < snapshot.stall_after_seconds))
      return model::thread_text(thread) + " waits for a mutex whose holder musl does not record";
  }
  return {};
}

}  // namespace

ProcessReading::ProcessReading(std::unique_ptr<source::ProcessSource> source, unwind::ModuleMap& modules,
                               const Request& request, std::vector<model::Pool> pools)
    : source_(std::move(source)), modules_(modules), request_(request) {
  source::ProcessInfo info = source_->describe();
  snapshot_.host = std::move(info.host);
  snapshot_.pid = source_->pid();
  snapshot_.process = std::move(info.name);
  snapshot_.title = std::move(info.title);
  snapshot_.pools = std::move(pools);
  snapshot_.stacks_readable = info.unreadable.empty();
  if (!snapshot_.stacks_readable)
    snapshot_.unchecked = "the stacks could not be read (" + info.unreadable + ')';
  snapshot_.notes = std::move(info.notes);
  snapshot_.frozen = source_->is_frozen();
  if (snapshot_.frozen) {
    snapshot_.notes.push_back(
        snapshot_.process + " (pid " + std::to_string(snapshot_.pid) +
        ") is frozen by its cgroup, as by `docker pause` or `systemctl freeze`, and does "
        "nothing until it is thawed.");
  }
  snapshot_.recorded = info.recorded_at.has_value();
  snapshot_.thread_count = info.threads.size();
  snapshot_.stall_after_seconds = std::chrono::duration<double>(request.stall_after).count();
  choose_threads(info);
  modules_.begin(*source_);
  if (!order_.empty()) interpreter_ = runtimes::find_interpreter(modules_, snapshot_.notes);

  const source::CaptureOptions options = capture_options();
  StackUnwinder unwinder(*source_, modules_, interpreter_.get(), options.deadline);
  source_->capture(order_, modules_.mappings(), options, unwinder);
  unwinder.finish(order_);
  snapshot_.time =
      info.recorded_at.value_or(unwinder.first_copy_time().value_or(std::chrono::system_clock::now()));
  snapshot_.thread_count -= std::erase_if(order_, [](const source::Sample* sample) { return sample->gone; });
  if (!request.brief) {
    for (model::Pool& pool : snapshot_.pools) pool.queued_labels = read_queue_head(*source_, pool);
  }
  name_frames(order_);
  if (auto note = note_on_core_copies(*source_, modules_.mappings()))
    snapshot_.notes.push_back(std::move(*note));

  scene_.emplace(waits::Scene{.source = *source_,
                              .modules = modules_,
                              .ids = ids_,
                              .interpreter = interpreter_.get(),
                              .samples = order_,
                              .pools = snapshot_.pools,
                              .has_all_threads = request.only_threads.empty(),
                              .recorded = info.recorded_at.has_value(),
                              .brief = request.brief,
                              .clients_wait = request.clients_wait});
  waits::Waits waits = waits::describe_waits(*scene_);
  claims_ = std::move(waits.claims);
  snapshot_.locks_readable = scene_->runtime.problem.empty();
  if (snapshot_.unchecked.empty()) snapshot_.unchecked = scene_->runtime.problem;
  snapshot_.notes.insert(snapshot_.notes.end(), waits.notes.begin(), waits.notes.end());
  for (source::Sample* sample : order_) {
    model::Thread& thread = sample->thread;
    // The kernel's name is better only if the program has set it to something else.
    std::string name =
        interpreter_ && thread.id != snapshot_.pid ? interpreter_->name_of(thread.namespace_id) : "";
    if (!name.empty() && (thread.name == snapshot_.process || name.starts_with(thread.name)))
      thread.name = std::move(name);
    if (request.annotate) request.annotate(thread);
  }
}

void ProcessReading::mark_waits_that_hold_up_others() {
  model::Snapshot draft = snapshot_;
  list_modules(modules_, draft);
  for (const source::Sample& sample : samples_) draft.threads.push_back(sample.thread);
  classify::mark_waits_that_hold_up_others(draft);
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    if (auto& wait = samples_[i].thread.wait) wait->holds_up_others = draft.threads[i].wait->holds_up_others;
  }
}

void ProcessReading::choose_threads(const source::ProcessInfo& info) {
  std::vector<int> only = request_.only_threads;
  std::ranges::sort(only);
  samples_.reserve(only.empty() ? info.threads.size() : only.size());
  for (const pid_t id : info.threads) {
    if (!only.empty() && !std::ranges::binary_search(only, id)) continue;
    samples_.push_back({{.id = id, .namespace_id = ids_.namespace_id_of(*source_, id)}});
  }
  if (!snapshot_.pools.empty()) assign_workers(snapshot_.pools, samples_);
  order_.reserve(samples_.size());
  for (source::Sample& sample : samples_) order_.push_back(&sample);
  if (request_.first_pool.empty()) return;
  std::stable_partition(order_.begin(), order_.end(),
                        [&](source::Sample* sample) { return sample->thread.pool == request_.first_pool; });
}

source::CaptureOptions ProcessReading::capture_options() const {
  return {.wants_running =
              [this](const model::Thread& thread) {
                return request_.running_threads &&
                       (!request_.focus || request_.focus(thread.id, thread.name));
              },
          .thorough = request_.thorough,
          .use_perf = request_.use_perf,
          .timings = !request_.brief,
          .deadline = std::chrono::steady_clock::now() + request_.deadline,
          .may_interrupt = request_.may_interrupt};
}

void ProcessReading::name_frames(std::span<source::Sample* const> samples) {
  std::vector<model::Thread*> threads;
  threads.reserve(samples.size());
  for (source::Sample* sample : samples) threads.push_back(&sample->thread);
  std::vector<symbols::ModuleNames*> names;
  for (unwind::Module* module : modules_.listed()) names.push_back(&module->names);
  std::vector<std::string> notes = symbols::name_frames(threads, names, request_.lines);
  if (auto note = modules_.perf_map().name_frames(threads, *source_)) notes.push_back(std::move(*note));
  for (std::string& note : notes) {
    if (std::ranges::count(snapshot_.notes, note) == 0) snapshot_.notes.push_back(std::move(note));
  }
}

std::vector<pid_t> ProcessReading::awaited_processes() const {
  std::vector<pid_t> for_locks, for_others;
  for (const source::Sample* sample : order_) {
    const model::Thread& thread = sample->thread;
    if (!thread.wait) continue;
    const bool is_lock = model::is_lock(thread.wait->kind) || thread.wait->kind == model::WaitKind::file_lock;
    std::vector<pid_t>& pids = is_lock ? for_locks : for_others;
    for (const pid_t pid : thread.wait->owner_pids) {
      if (std::ranges::count(pids, pid) == 0) pids.push_back(pid);
    }
  }
  for_locks.insert(for_locks.end(), for_others.begin(), for_others.end());
  return for_locks;
}

void ProcessReading::complete_stacks() {
  std::vector<source::Sample*> incomplete;
  for (source::Sample* sample : order_) {
    const model::Thread& thread = sample->thread;
    const bool wanted = !request_.focus || request_.focus(thread.id, thread.name);
    if (wanted && !thread.stack_complete && thread.frames.size() < unwind::max_frames)
      incomplete.push_back(sample);
  }
  const source::CaptureOptions options = capture_options();
  StackUnwinder unwinder(*source_, modules_, interpreter_.get(), options.deadline);
  source_->capture_again(incomplete, modules_.mappings(), options, unwinder);
  unwinder.finish(incomplete);
  name_frames(incomplete);
}

model::Snapshot ProcessReading::finish() {
  if (!snapshot_.recorded) waits::forget_sleep_of_woken_owners(*scene_);
  if (snapshot_.unchecked.empty()) snapshot_.unchecked = unchecked_threads(samples_);
  const waits::CLibrary* library = scene_->runtime.library;
  if (snapshot_.unchecked.empty() && !request_.brief && library != nullptr && !library->records_owners)
    snapshot_.unchecked = undecided_mutex_wait(snapshot_, samples_);
  if (request_.may_linger && !snapshot_.recorded) {
    waits::watch_for_progress(*scene_, request_.stall_after);
    if (!request_.brief) snapshot_.throttled_share = live::measure_throttled_shares(*source_, order_);
  }
  // Only now, because a waiter that has been interrupted can no longer be confirmed.
  if (request_.thorough) complete_stacks();
  if (interpreter_) {
    for (source::Sample* sample : order_) runtimes::merge_frames(*interpreter_, *sample);
  }
  list_modules(modules_, snapshot_);
  modules_.end();

  snapshot_.threads.reserve(order_.size());
  for (source::Sample& sample : samples_) {
    if (!sample.gone) snapshot_.threads.push_back(std::move(sample.thread));
  }
  if (source_->has_exited()) {
    if (snapshot_.threads.empty()) {
      throw source::ProcessGone("process " + std::to_string(snapshot_.pid) +
                                " exited before its threads were read");
    }
    snapshot_.notes.emplace_back("The process exited during the dump, so threads and frames may be missing.");
    if (snapshot_.unchecked.empty()) snapshot_.unchecked = "the process exited during the dump";
  }
  return std::move(snapshot_);
}

}  // namespace threadvitals::snapshot
