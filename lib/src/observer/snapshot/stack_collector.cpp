#include "observer/snapshot/stack_collector.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <thread>

#include "observer/base/file.hpp"
#include "observer/unwind/unwinder.hpp"

namespace threadvitals::snapshot {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view past_deadline = "not reached before the dump's deadline";

void record_counts(const proc::Schedstat& counts, model::Thread& thread) {
  thread.cpu_seconds = static_cast<double>(counts.cpu_nanoseconds) / 1e9;
  thread.runqueue_wait_seconds = static_cast<double>(counts.runqueue_wait_nanoseconds) / 1e9;
  thread.run_count = counts.run_count;
}

void record_frames(unwind::Unwound unwound, model::Thread& thread) {
  thread.frames = std::move(unwound.frames);
  thread.stack_complete = unwound.problem.empty();
  thread.stack_problem = std::move(unwound.problem);
}

/// For a thread whose file could not be read.
void record_loss(source::Sample& sample) {
  sample.gone = !base::ran_short();
  sample.thread.stack_problem = "the observer ran out of descriptors or memory";
}

}  // namespace

StackCollector::StackCollector(const live::Target& target, const Request& request, unwind::ModuleMap& modules,
                               live::Interrupter& interrupter)
    : target_(target),
      request_(request),
      modules_(modules),
      interrupter_(interrupter),
      deadline_(Clock::now() + request.deadline) {
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  uptime_seconds_ = static_cast<double>(uptime.tv_sec) + static_cast<double>(uptime.tv_nsec) / 1e9;
}

void StackCollector::collect(std::span<source::Sample* const> samples) {
  std::vector<Running> running;
  for (source::Sample* sample : samples) {
    if (first_look(*sample) == Look::settled) continue;
    if (!source::architecture_supported) {
      sample->thread.stack_problem = "stacks are unwound only on x86-64";
    } else if (target_.is_self && sample->thread.id == ::gettid()) {
      keep({sample, source::copy_own_stack(modules_.mappings())});
    } else if (request_.running_threads) {
      running.push_back({sample});
    } else {
      sample->thread.stack_problem = "it was running, and was left alone";
    }
  }
  follow(std::move(running));
  unwind_kept();
}

StackCollector::Look StackCollector::first_look(source::Sample& sample) {
  model::Thread& thread = sample.thread;
  const auto stat = target_.tasks.stat(thread.id);
  if (!stat) {
    record_loss(sample);
    return Look::settled;
  }
  thread.name = stat->name;
  thread.kernel_state = stat->state;
  thread.elapsed_seconds = std::max(0.0, uptime_seconds_ - proc::seconds_of_ticks(stat->start_ticks));

  if (stat->state == 'Z' || stat->state == 'X') {
    sample.gone = thread.id != target_.pid;
    thread.stack_problem = "it has exited";
  } else if (!target_.memory_readable) {
    thread.stack_problem = target_.stack_problem;
  } else if (Clock::now() >= deadline_) {
    thread.stack_problem = past_deadline;
  } else {
    return copy_if_blocked(sample);
  }
  record_counts(target_.tasks.schedstat(thread.id).value_or(proc::Schedstat{}), thread);
  return Look::settled;
}

// The count is read before the thread is seen blocked and again after the copy. If it is unchanged, the
// thread never got a CPU in between, so registers and bytes are of one moment.
StackCollector::Look StackCollector::copy_if_blocked(source::Sample& sample) {
  model::Thread& thread = sample.thread;
  base::Descriptor counts;
  const auto before = target_.tasks.schedstat(thread.id, counts);
  if (!before) {
    record_loss(sample);
    return Look::settled;
  }
  record_counts(*before, thread);
  // The caller would find itself blocked in reading that very file.
  if (target_.is_self && thread.id == ::gettid()) return Look::running;

  const auto call = target_.system_calls_readable ? target_.tasks.system_call(thread.id) : std::nullopt;
  if (!call) {
    const bool ran_short = target_.system_calls_readable && base::ran_short();
    const auto stat = ran_short ? std::nullopt : target_.tasks.stat(thread.id);
    if (!stat) {
      record_loss(sample);
      return Look::settled;
    }
    if (stat->state == 'R') return Look::running;
    thread.kernel_state = stat->state;
    thread.stack_problem = "permission denied";
    return Look::settled;
  }
  if (call->running) return Look::running;
  // The kernel reports no stack for a thread on its way out, nor for io_uring's workers.
  if (call->program_counter == 0 || call->stack_pointer == 0) {
    thread.stack_problem = "it runs only in the kernel, or is exiting";
    return Look::settled;
  }

  source::StackCopy copy = source::copy_stack(thread.id, source::registers_of(*call), modules_.mappings());
  const auto stat = thread.kernel_state == 'R' ? target_.tasks.stat(thread.id) : std::nullopt;
  const auto after = target_.tasks.schedstat(thread.id, counts);
  if (!after || after->run_count != before->run_count) return Look::running;
  record_counts(*after, thread);
  if (stat) thread.kernel_state = stat->state == 'R' ? 'S' : stat->state;
  sample.call = call;
  keep({&sample, std::move(copy), true});
  return Look::settled;
}

bool StackCollector::is_running(pid_t thread) const {
  const auto stat = target_.tasks.stat(thread);
  return stat && stat->state == 'R';
}

void StackCollector::follow(std::vector<Running> running) {
  const auto patience = Clock::now() + (request_.thorough ? 0ms : request_.deadline / 4);
  for (auto nap = 50us; !running.empty(); nap = std::min(nap * 2, 1000us)) {
    if (Clock::now() >= deadline_) {
      for (Running& late : running) late.sample->thread.stack_problem = past_deadline;
      return;
    }
    std::vector<Running> watched, chosen;
    std::vector<pid_t> ids;
    for (Running& candidate : running) {
      const bool room = ids.size() < live::Interrupter::max_threads;
      const Plan plan = room ? plan_for(candidate, Clock::now() >= patience) : Plan::watch;
      if (plan == Plan::interrupt) ids.push_back(candidate.sample->thread.id);
      if (plan != Plan::settled) (plan == Plan::interrupt ? chosen : watched).push_back(candidate);
    }
    auto outcomes = interrupt(ids, false);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      source::Sample& sample = *chosen[i].sample;
      sample.thread.kernel_state = 'R';
      sample.thread.stack_problem = outcomes[i].problem;
      if (outcomes[i].copy) {
        keep({&sample, std::move(*outcomes[i].copy)});
      } else if (outcomes[i].problem.empty() || !is_running(ids[i])) {
        watched.push_back(chosen[i]);
      }
    }
    running = std::move(watched);
    if (!running.empty()) std::this_thread::sleep_for(nap);
  }
}

StackCollector::Plan StackCollector::plan_for(Running& running, bool out_of_patience) {
  source::Sample& sample = *running.sample;
  if (copy_if_blocked(sample) == Look::settled) return Plan::settled;
  const auto stat = target_.tasks.stat(sample.thread.id);
  const auto status = target_.tasks.status(sample.thread.id);
  if (!stat || !status) return Plan::watch;

  const auto cpu = static_cast<std::uint64_t>(sample.thread.cpu_seconds * 1e9);
  const bool computes = running.watch.computes({.cpu_nanoseconds = cpu,
                                                .voluntary_switches = status->voluntary_switches,
                                                .mostly_in_kernel = stat->system_ticks >= stat->user_ticks});
  std::string obstacle = interrupter_.obstacle(*status);
  if (obstacle.empty()) {
    running.unreachable_since.reset();
    return computes || out_of_patience ? Plan::interrupt : Plan::watch;
  }
  // Programs also block signals for an instant: believe it once the thread has run on. Only glibc and our
  // handler block the cancellation signal, and never for long.
  constexpr int cancellation = 32;
  if (!running.unreachable_since || status->blocks(cancellation)) running.unreachable_since = cpu;
  const bool lasting = computes && cpu > *running.unreachable_since;
  if (!lasting && Clock::now() < deadline_ - request_.deadline * 3 / 4) return Plan::watch;
  sample.thread.kernel_state = 'R';
  sample.thread.stack_problem = "it is running, and " + obstacle;
  return Plan::settled;
}

std::vector<live::Interruption> StackCollector::interrupt(std::span<const pid_t> threads,
                                                          bool even_if_blocked) {
  if (threads.empty()) return {};
  // Half of what is left, so that one thread that never answers does not cost the others their turn.
  const auto now = Clock::now();
  return interrupter_.interrupt({.process = target_.pid,
                                 .threads = threads,
                                 .mappings = modules_.mappings(),
                                 .still_wanted = [&](pid_t id) { return even_if_blocked || is_running(id); },
                                 .deadline = now + (deadline_ - now) / 2});
}

std::vector<model::Thread*> StackCollector::complete(std::span<source::Sample* const> samples) {
  std::vector<model::Thread*> wanted, improved;
  if (!target_.memory_readable || !source::architecture_supported) return improved;
  // Afresh, since reading names may have taken any time.
  deadline_ = Clock::now() + request_.deadline;
  for (source::Sample* sample : samples) {
    model::Thread& thread = sample->thread;
    // An uninterruptible thread would not answer, and a stopped one answers only ptrace.
    const bool answers = thread.kernel_state == 'S' || (thread.kernel_state == 'T' && !target_.is_self);
    if (sample->gone || thread.stack_complete || !answers || thread.frames.size() >= unwind::max_frames)
      continue;
    const auto status = target_.tasks.status(thread.id);
    if (status && interrupter_.obstacle(*status).empty()) wanted.push_back(&thread);
  }

  for (std::span rest(wanted); !rest.empty() && Clock::now() < deadline_;) {
    std::vector<pid_t> ids(std::min(rest.size(), live::Interrupter::max_threads));
    std::transform(rest.begin(), rest.begin() + std::ssize(ids), ids.begin(), [](auto* t) { return t->id; });
    const auto outcomes = interrupt(ids, true);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      if (!outcomes[i].copy) continue;
      unwind::Unwound unwound = unwind::unwind(*outcomes[i].copy, modules_, 0);
      if (!unwound.problem.empty() && unwound.frames.size() < rest[i]->frames.size()) continue;
      record_frames(std::move(unwound), *rest[i]);
      improved.push_back(rest[i]);
    }
    rest = rest.subspan(ids.size());
  }
  return improved;
}

// Copies are unwound in batches: most dumps have all their copies first, and none holds them all.
void StackCollector::keep(Copied copied) {
  constexpr std::size_t batch_bytes = std::size_t{2} << 20;
  if (!first_copy_time_) first_copy_time_ = std::chrono::system_clock::now();
  kept_bytes_ += copied.copy.bytes.capacity();
  kept_.push_back(std::move(copied));
  if (kept_bytes_ > batch_bytes) unwind_kept();
}

void StackCollector::unwind_kept() {
  for (const auto& [sample, copy, asleep] : kept_) {
    unwind::Unwound unwound = unwind::unwind(copy, modules_, asleep ? sample->thread.id : 0);
    if (unwound.frames_from_copy && !sample->still_asleep(target_.tasks)) {
      unwound.frames.resize(*unwound.frames_from_copy);
      unwound.problem = "the rest lies beyond what could be copied before it woke";
    }
    record_frames(std::move(unwound), sample->thread);
  }
  kept_.clear();
  kept_bytes_ = 0;
}

}  // namespace threadvitals::snapshot
