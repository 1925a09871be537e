#include "observer/snapshot/stack_unwinder.hpp"

#include <utility>

#include "observer/unwind/unwinder.hpp"
#include "observer/waits/waits.hpp"

namespace threadvitals::snapshot {
namespace {

/// Once a dump has this many frames, further stacks are cut short: enough of each to tell its wait and its
/// place.
constexpr std::size_t frame_budget = 250'000;
constexpr std::size_t short_stack_frames = 32;

/// Copies are unwound in batches, so that a small dump has all its copies first, and no dump holds them all.
constexpr std::size_t most_batch_bytes = std::size_t{512} * 1024;

}  // namespace

bool StackUnwinder::is_over_budget() const {
  return frames_ > frame_budget || std::chrono::steady_clock::now() >= deadline_;
}

std::size_t StackUnwinder::bytes_wanted(const source::SystemCall& call) {
  if (!is_over_budget()) return source::max_stack_bytes;
  // However late it is, a deadlock is found.
  const bool late = std::chrono::steady_clock::now() >= deadline_;
  return !late || waits::apparent_wait(source_, call).owner_namespace_id != 0 ? source::usual_stack_bytes : 0;
}

std::size_t StackUnwinder::most_frames() const {
  return is_over_budget() ? short_stack_frames : unwind::max_frames;
}

source::InterpretedStack StackUnwinder::interpreted_stack(const source::Sample& sample, bool stands_still) {
  if (interpreter_ == nullptr) return {};
  const std::lock_guard lock(interpreting_);
  source::InterpretedStack stack =
      interpreter_->stack_of(sample.thread.namespace_id, stands_still, most_frames());
  frames_ += stack.frames.size();
  return stack;
}

void StackUnwinder::extend(const source::Sample& sample, source::StackCopy& copy) {
  copy.interpreted = interpreted_stack(sample, true);
}

void StackUnwinder::add(source::Sample& sample, source::StackCopy copy) {
  if (!copy.interpreted.stood_still) copy.interpreted = interpreted_stack(sample, false);
  std::unique_lock lock(mutex_);
  if (!first_copy_time_) first_copy_time_ = std::chrono::system_clock::now();
  batch_bytes_ += copy.bytes.capacity();
  batch_.push_back({&sample, std::move(copy)});
  if (batch_bytes_ <= most_batch_bytes) return;
  std::vector<Copied> batch = std::exchange(batch_, {});
  batch_bytes_ = 0;
  lock.unlock();
  unwind_batch(batch);
}

void StackUnwinder::finish(std::span<source::Sample* const> samples) {
  unwind_batch(batch_);
  batch_.clear();
  batch_bytes_ = 0;
  // These need neither perf nor an interruption.
  for (source::Sample* sample : samples) {
    const model::Thread& thread = sample->thread;
    if (thread.kernel_state == model::KernelState::running && thread.frames.empty() && !is_over_budget())
      sample->interpreted = interpreted_stack(*sample, false);
  }
}

void StackUnwinder::unwind_batch(std::span<Copied> batch) {
  const std::lock_guard lock(unwinding_);
  for (auto& [sample, copy] : batch) {
    model::Thread& thread = sample->thread;
    // A thread that has frames already was interrupted for a better copy.
    const bool asleep = sample->call && thread.frames.empty();
    unwind::Unwound unwound = unwind::unwind(copy, modules_, asleep, most_frames());
    if (unwound.frames_from_copy && !source_.is_still_waiting(*sample)) {
      unwound.frames.resize(*unwound.frames_from_copy);
      unwound.problem = "the rest lies beyond what could be copied before it woke";
    }
    if (!unwound.problem.empty() && unwound.frames.size() < thread.frames.size()) continue;
    frames_ += unwound.frames.size();
    thread.frames = std::move(unwound.frames);
    sample->interpreted = std::move(copy.interpreted);
    thread.stack_complete = unwound.problem.empty();
    thread.stack_problem = std::move(unwound.problem);
  }
}

}  // namespace threadvitals::snapshot
