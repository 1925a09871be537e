#include "observer/source/live/stack_capture.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/memory.hpp"
#include "observer/source/live/seccomp.hpp"

namespace threadvitals::live {
namespace {

using namespace std::chrono_literals;

constexpr const char* past_deadline = "not reached before the dump's deadline";
constexpr const char* left_in_its_calls =
    "it is running, and to interrupt it might cut a system call short; --thorough takes that risk";

/// In the other models it is allocated on first use, and glibc aborts if that fails.
[[gnu::tls_model("initial-exec")]] thread_local const Caller* current_caller = nullptr;

void record_counts(const source::RunCounts& counts, model::Thread& thread) {
  thread.cpu_seconds = static_cast<double>(counts.cpu_nanoseconds) / 1e9;
  thread.runqueue_wait_seconds = static_cast<double>(counts.runqueue_wait_nanoseconds) / 1e9;
  thread.run_count = counts.run_count;
}

/// For a thread whose file could not be read.
void record_loss(source::Sample& sample) {
  sample.unread = base::ran_short();
  sample.gone = !sample.unread;
  sample.thread.stack_problem = "the observer ran out of descriptors or memory";
}

/// How many threads may share the reading of /proc. Inside a host, the CPUs are the host's.
std::size_t readers_for(std::size_t threads, bool in_host) {
  constexpr std::size_t threads_per_reader = 128;
  constexpr std::size_t most_readers = 4;
  cpu_set_t allowed;
  if (in_host || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  return std::min(
      {threads / threads_per_reader, static_cast<std::size_t>(CPU_COUNT(&allowed)), most_readers});
}

}  // namespace

void take_dumps_for(const Caller* caller) { current_caller = caller; }

StackCapture::StackCapture(const Target& target, const proc::TaskFolder& tasks,
                           std::span<const source::Mapping> mappings, const source::CaptureOptions& options,
                           Interrupter& interrupter, source::StackSink& sink)
    : target_(target),
      tasks_(tasks),
      mappings_(mappings),
      options_(options),
      interrupter_(interrupter),
      sink_(sink),
      own_thread_(target.is_self ? ::gettid() : 0),
      caller_(target.is_self ? current_caller : nullptr) {}

void StackCapture::capture(std::span<source::Sample* const> samples) {
  const std::vector<Look> looks = look_at_all(samples);
  std::vector<Running> running;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (looks[i] == Look::settled) continue;
    source::Sample& sample = *samples[i];
    sample.thread.kernel_state = model::KernelState::running;
    if (!source::architecture_supported) {
      sample.thread.stack_problem = "stacks are unwound only on x86-64 and aarch64";
    } else if (caller_ != nullptr && sample.thread.id == caller_->id) {
      sink_.add(sample, source::copy_stack(proc::TaskMemory(own_thread_),
                                           source::registers_of(caller_->context), mappings_));
    } else if (sample.thread.id == own_thread_) {
      sink_.add(sample, source::copy_own_stack(proc::TaskMemory(own_thread_), mappings_));
    } else {
      running.push_back({&sample});
    }
  }
  follow(std::move(running));
  timings_.apply(target_.pid, target_.is_self);
}

std::vector<StackCapture::Look> StackCapture::look_at_all(std::span<source::Sample* const> samples) {
  std::vector<Look> looks(samples.size());
  std::atomic<std::size_t> next{0};
  const auto look_at_rest = [&] {
    for (std::size_t i = next++; i < samples.size(); i = next++) looks[i] = first_look(*samples[i]);
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t count = readers_for(samples.size(), target_.is_self); count > 1; --count) {
    // A helper that gets no thread is run by `get`, and then finds nothing left.
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, look_at_rest));
  }
  look_at_rest();
  for (std::future<void>& helper : helpers) helper.get();
  return looks;
}

StackCapture::Look StackCapture::first_look(source::Sample& sample) {
  model::Thread& thread = sample.thread;
  if (caller_ != nullptr && thread.id == own_thread_) {
    sample.gone = true;
    return Look::settled;
  }
  Start start;
  start.counts = tasks_.schedstat(thread.id, start.counts_file);
  if (start.counts) start.stat = tasks_.stat(thread.id);
  if (!start.stat) {
    record_loss(sample);
    return Look::settled;
  }
  record_counts(*start.counts, thread);
  thread.name = start.stat->name;
  thread.kernel_state = model::KernelState{start.stat->state};
  thread.elapsed_seconds = proc::age_in_seconds(*start.stat);
  if (start.stat->state == 'Z' || start.stat->state == 'X') {
    sample.gone = thread.id != target_.pid;
    thread.stack_problem = "it has exited";
  } else if (!target_.memory_readable) {
    thread.stack_problem = target_.stack_problem;
  } else {
    return copy_if_blocked(sample, start);
  }
  return Look::settled;
}

StackCapture::Look StackCapture::look_again(source::Sample& sample) {
  Start start;
  start.counts = tasks_.schedstat(sample.thread.id, start.counts_file);
  if (!start.counts) {
    record_loss(sample);
    return Look::settled;
  }
  record_counts(*start.counts, sample.thread);
  return copy_if_blocked(sample, start);
}

// The count is read before the thread is seen blocked and again after the copy. If it is unchanged, the
// thread never got a CPU in between, so name, registers and bytes are of one moment.
StackCapture::Look StackCapture::copy_if_blocked(source::Sample& sample, Start& start) {
  model::Thread& thread = sample.thread;
  std::optional<proc::Stat>& stat = start.stat;
  // The caller would find itself blocked in reading that very file.
  if (thread.id == (caller_ != nullptr ? caller_->id : own_thread_)) return Look::running;

  const auto call = target_.system_calls_readable ? tasks_.system_call(thread.id) : std::nullopt;
  if (!call) {
    const bool ran_short = target_.system_calls_readable && base::ran_short();
    const auto now = ran_short ? std::nullopt : tasks_.stat(thread.id);
    if (!now) {
      record_loss(sample);
      return Look::settled;
    }
    if (now->state == 'R') return Look::running;
    thread.kernel_state = model::KernelState{now->state};
    sample.unread = now->state != 'Z' && now->state != 'X';
    thread.stack_problem = target_.system_calls_readable ? "permission denied" : target_.stack_problem;
    return Look::settled;
  }
  const auto sched = options_.timings && (stat || !call->running) ? tasks_.sched(thread.id) : std::nullopt;
  if (call->running) {
    if (sched) timings_.add(sample, stat->processor, *sched);
    return Look::running;
  }
  // The kernel reports no stack for a thread on its way out, nor for io_uring's workers.
  if (call->program_counter == 0 || call->stack_pointer == 0) {
    thread.stack_problem = "it runs only in the kernel, or is exiting";
    return Look::settled;
  }

  const std::size_t bytes = sink_.bytes_wanted(*call);
  source::StackCopy copy;
  if (bytes > 0) {
    copy = source::copy_stack(proc::TaskMemory(thread.id), source::registers_of(*call), mappings_, bytes);
    sink_.extend(sample, copy);
  }
  auto later = !stat || stat->state == 'R' ? tasks_.stat(thread.id) : std::nullopt;
  const auto after = tasks_.schedstat(thread.id, start.counts_file);
  if (!after || after->run_count != start.counts->run_count) return Look::running;

  record_counts(*after, thread);
  if (later) stat = std::move(later);
  if (stat) {
    thread.name = stat->name;
    thread.kernel_state = model::KernelState{stat->state == 'R' ? 'S' : stat->state};
    if (sched) timings_.add(sample, stat->processor, *sched);
  }
  sample.call = call;
  // A thread that sleeps has run before. With no count of that, nothing can show that it stood still.
  sample.unread = after->run_count == 0;
  if (bytes == 0) {
    thread.stack_problem = past_deadline;
  } else {
    sink_.add(sample, std::move(copy));
  }
  return Look::settled;
}

bool StackCapture::is_running(pid_t thread) const {
  const auto stat = tasks_.stat(thread);
  return stat && stat->state == 'R';
}

void StackCapture::follow(std::vector<Running> running) {
  // One that is not wanted while it runs may only have been woken for a moment, as by a signal.
  std::erase_if(running, [&](Running& one) {
    if (!options_.wants_running || options_.wants_running(one.sample->thread)) return false;
    if (look_again(*one.sample) == Look::running) give_up(one, "it was running, and was left alone");
    return true;
  });
  if (running.empty()) return;
  perf_allowed_ =
      options_.use_perf && !options_.thorough && may_try_system_call(SYS_perf_event_open, target_.is_self);
  if (!options_.may_interrupt) return sample_by_perf(std::move(running));

  const auto patience = Clock::now() + (options_.deadline - Clock::now()) / 2;
  for (auto nap = 50us; !running.empty(); nap = std::min(nap * 2, 1000us)) {
    if (Clock::now() >= options_.deadline) {
      for (Running& late : running) {
        if (look_again(*late.sample) == Look::running) give_up(late, past_deadline);
      }
      return;
    }
    request_perf_samples(running);

    std::vector<Running> watched, chosen;
    std::vector<pid_t> ids;
    for (Running& candidate : running) {
      const bool room = ids.size() < Interrupter::max_threads;
      const Plan plan = room ? plan_for(candidate, Clock::now() >= patience) : Plan::watch;
      if (plan == Plan::interrupt) ids.push_back(candidate.sample->thread.id);
      if (plan != Plan::settled) (plan == Plan::interrupt ? chosen : watched).push_back(std::move(candidate));
    }

    auto outcomes = interrupt(ids, false);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      if (outcomes[i].copy) {
        sink_.add(*chosen[i].sample, std::move(*outcomes[i].copy));
      } else if (outcomes[i].problem.empty() || !is_running(ids[i])) {
        watched.push_back(std::move(chosen[i]));
      } else {
        give_up(chosen[i], std::move(outcomes[i].problem));
      }
    }
    running = std::move(watched);
    if (!running.empty()) std::this_thread::sleep_for(nap);
  }
}

// A thread that goes to sleep meanwhile still counts as running, or a profile would show too little of that.
void StackCapture::sample_by_perf(std::vector<Running> running) {
  const auto deadline = std::min(options_.deadline, Clock::now() + 20ms);
  for (auto nap = 250us; !running.empty() && Clock::now() < deadline; nap = std::min(nap * 2, 4000us)) {
    request_perf_samples(running);
    if (std::ranges::none_of(running, [](const Running& one) { return one.perf.has_value(); })) break;
    std::this_thread::sleep_for(nap);
    std::erase_if(running, [&](Running& one) { return take_perf_sample(one); });
  }
  for (Running& one : running) {
    give_up(one, perf_allowed_
                     ? "it was running, and perf gave no sample of it"
                     : "it is running, and perf is not allowed; `threadvitals dump` may get its stack");
  }
}

void StackCapture::request_perf_samples(std::span<Running> running) {
  // Each request holds 68 KiB of locked memory.
  constexpr std::ptrdiff_t most_at_once = 32;
  auto open =
      std::count_if(running.begin(), running.end(), [](const Running& one) { return one.perf.has_value(); });
  for (Running& one : running) {
    if (!perf_allowed_ || open >= most_at_once) return;
    if (one.perf || one.partial) continue;
    one.perf = PerfSample::request(one.sample->thread.id);
    if (one.perf) {
      ++open;
    } else if (errno != ESRCH) {
      perf_allowed_ = base::ran_short() && open > 0;
      return;
    }
  }
}

/// True if it has given the whole stack.
bool StackCapture::take_perf_sample(Running& running) {
  auto copy = running.perf ? running.perf->take() : std::nullopt;
  if (!copy) return false;
  running.perf.reset();
  const source::Extent extent = source::stack_extent(mappings_, copy->registers.stack_pointer());
  if (copy->start + copy->bytes.size() < extent.start + extent.size) {
    running.partial = std::move(copy);
    return false;
  }
  sink_.add(*running.sample, std::move(*copy));
  return true;
}

StackCapture::Plan StackCapture::plan_for(Running& running, bool out_of_patience) {
  source::Sample& sample = *running.sample;
  if (take_perf_sample(running) || look_again(sample) == Look::settled) return Plan::settled;
  const auto stat = tasks_.stat(sample.thread.id);
  const auto status = tasks_.status(sample.thread.id);
  if (!stat || !status) return Plan::watch;

  const std::chrono::nanoseconds cpu(static_cast<std::int64_t>(sample.thread.cpu_seconds * 1e9));
  const auto verdict = running.watch.judge(
      {Clock::now(), cpu, status->voluntary_switches, stat->user_ticks, stat->system_ticks});
  const bool computes = verdict == RunningWatch::Verdict::computes;
  if (!options_.thorough) {
    // perf answers as soon as the thread has had a moment on a CPU, unless it is never in its own code.
    const bool awaits_perf = perf_allowed_ && !running.partial;
    if (verdict == RunningWatch::Verdict::makes_calls && (running.perf || !awaits_perf)) {
      return give_up(running, left_in_its_calls);
    }
    if (awaits_perf || !computes) return out_of_patience ? give_up(running, left_in_its_calls) : Plan::watch;
  }

  const std::string obstacle = interrupter_.obstacle(*status);
  if (obstacle.empty()) {
    running.unreachable_since.reset();
    return Plan::interrupt;
  }
  // Programs also block signals for an instant: believe it once the thread has run on. Only glibc and our
  // handler block the cancellation signal, and never for long.
  constexpr int cancellation = 32;
  if (!running.unreachable_since || status->blocks(cancellation)) running.unreachable_since = cpu;
  const bool lasting = cpu >= *running.unreachable_since + 2ms;
  return lasting || out_of_patience ? give_up(running, "it is running, and " + obstacle) : Plan::watch;
}

StackCapture::Plan StackCapture::give_up(Running& running, std::string problem) {
  if (running.partial) {
    sink_.add(*running.sample, std::move(*running.partial));
  } else {
    running.sample->thread.stack_problem = std::move(problem);
  }
  return Plan::settled;
}

std::vector<Interruption> StackCapture::interrupt(std::span<const pid_t> threads, bool even_if_blocked) {
  if (threads.empty()) return {};
  // Half of what is left, so that one thread that never answers does not cost the others their turn.
  const auto now = Clock::now();
  return interrupter_.interrupt({.process = target_.pid,
                                 .threads = threads,
                                 .mappings = mappings_,
                                 .still_wanted = [&](pid_t id) { return even_if_blocked || is_running(id); },
                                 .deadline = now + (options_.deadline - now) / 2});
}

void StackCapture::interrupt_all(std::span<source::Sample* const> samples) {
  if (!target_.memory_readable || !source::architecture_supported) return;
  std::vector<source::Sample*> wanted;
  for (source::Sample* sample : samples) {
    // An uninterruptible thread would not answer, and a stopped one answers only ptrace.
    const auto state = static_cast<char>(sample->thread.kernel_state);
    const auto status =
        state == 'S' || (state == 'T' && !target_.is_self) ? tasks_.status(sample->thread.id) : std::nullopt;
    if (status && interrupter_.obstacle(*status).empty()) wanted.push_back(sample);
  }
  for (std::span rest(wanted); !rest.empty() && Clock::now() < options_.deadline;) {
    std::vector<pid_t> ids(std::min(rest.size(), Interrupter::max_threads));
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = rest[i]->thread.id;
    auto outcomes = interrupt(ids, true);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      if (outcomes[i].copy) sink_.add(*rest[i], std::move(*outcomes[i].copy));
    }
    rest = rest.subspan(ids.size());
  }
}

}  // namespace threadvitals::live
