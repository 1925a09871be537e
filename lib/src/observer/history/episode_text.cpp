// An episode in the words of the findings.
#include <algorithm>
#include <map>

#include "observer/diagnose/activity.hpp"
#include "observer/history/episodes.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::history {
namespace {

/// Finds the value that has the most weight. Of equals, the first to get there wins.
template <class Key>
class Tally {
 public:
  void add(const Key& key, std::size_t weight) {
    const std::size_t total = weights_[key] += weight;
    if (total <= most_) return;
    most_ = total;
    leader_ = key;
  }
  /// A default value if nothing was added.
  const Key& leader() const { return leader_; }
  std::size_t size() const { return weights_.size(); }

 private:
  std::map<Key, std::size_t> weights_;
  std::size_t most_ = 0;
  Key leader_{};
};

class RunDescriber {
 public:
  RunDescriber(const Timeline& timeline, const Run& run) : timeline_(timeline), run_(run) {}

  RunText describe() {
    const Entry& typical = most_typical(run_.stays);
    const model::Thread thread = expander_.thread(typical);
    const State& state = *typical.state;
    std::string& text = text_.summary;
    if (diagnose::is_stopped(thread)) {
      text = subject("was", "were") + " stopped";
    } else if (state.is_running()) {
      const std::string frame = diagnose::application_frame(process_, thread);
      text = subject("ran", "ran") + " without sleeping" + (frame.empty() ? "" : ", mostly in " + frame) +
             diagnose::callers_text(process_, thread);
    } else if (state.awaited.empty()) {
      text = (run_.lasting ? subject("was ", "were ") : subject("was often ", "were often ")) + place(thread);
    } else {
      text = (run_.lasting ? subject("waited", "waited")
                           : subject("kept waiting briefly", "kept waiting briefly")) +
             (await_one_thing(run_.stays) ? " for " : " for several things, such as ") + state.awaited +
             diagnose::within_call(process_, thread);
      add_holders(run_.stays, state);
    }
    if (run_.usual > 0) text += ", " + usual_text(run_.usual);
    return std::move(text_);
  }

 private:
  /// The threads of the sample that has the most.
  std::string subject(const char* one, const char* many) const {
    std::vector<model::Thread> threads;
    for (const Timeline::Stay& stay : run_.stays) {
      if (stay.first > run_.peak || stay.end <= run_.peak) continue;
      threads.push_back({.id = stay.entry->thread->id, .name = stay.entry->thread->name});
      threads.back().pool = stay.state().activity.pool;
    }
    std::vector<const model::Thread*> pointers;
    pointers.reserve(threads.size());
    for (const model::Thread& thread : threads) pointers.push_back(&thread);
    return diagnose::subject_text(pointers, one, many);
  }

  std::string place(const model::Thread& thread) const {
    std::string text = diagnose::place_text(process_, thread);
    if (thread.wait && thread.wait->resource)
      text += " (" + model::resource_text(thread.wait->resource) + ')';
    if (thread.kernel_state == model::KernelState::uninterruptible && thread.wait)
      text += ", in an uninterruptible sleep";
    if (thread.task && !thread.task->empty()) text += ", in " + model::task_text(*thread.task);
    return text + diagnose::callers_text(process_, thread);
  }

  /// Waits for different tasks have one cause if they are made in one place.
  static bool await_one_thing(std::span<const Timeline::Stay> stays) {
    return std::ranges::all_of(stays, [&](const Timeline::Stay& stay) {
      return stay.state().awaited == stays.front().state().awaited;
    });
  }

  /// One with the stack that was seen most, if any was seen. There must be a stay.
  static const Entry& most_typical(std::span<const Timeline::Stay> stays) {
    Tally<const StoredStack*> stacks;
    for (const Timeline::Stay& stay : stays) {
      if (!stay.state().stack->frames.empty()) stacks.add(stay.state().stack.get(), stay.end - stay.first);
    }
    const auto typical = std::ranges::find(
        stays, stacks.leader(), [](const Timeline::Stay& stay) { return stay.state().stack.get(); });
    return *(typical != stays.end() ? *typical : stays.front()).entry;
  }

  /// What a thread did in the samples in which these waited for it.
  std::vector<Timeline::Stay> stays_of_holder(int id, std::span<const Timeline::Stay> waiters) const {
    std::vector<Timeline::Stay> waiting;
    std::ranges::copy_if(waiters, std::back_inserter(waiting),
                         [id](const Timeline::Stay& stay) { return stay.state().activity.owner_id == id; });
    const std::vector<int> counts = timeline_.counts(waiting);
    std::vector<Timeline::Stay> stays;
    for (std::size_t i = run_.first; i < run_.end; ++i) {
      const Entry* entry = counts[i] > 0 ? timeline_.entry_at(id, i) : nullptr;
      if (entry != nullptr) stays.push_back({entry, i, i + 1});
    }
    return stays;
  }

  /// ", held by main (4100), which was in a sleep under compact", and so on down the chain.
  void add_holders(std::span<const Timeline::Stay> waiters, const State& waiter) {
    constexpr std::size_t most_links = 4;
    std::string& text = text_.summary;
    Tally<int> owners;
    for (const Timeline::Stay& stay : waiters) {
      if (const int owner = stay.state().activity.owner_id;
          owner != 0 && stay.state().awaited == waiter.awaited)
        owners.add(owner, stay.end - stay.first);
    }
    const int id = owners.leader();
    const std::vector<Timeline::Stay> stays =
        id != 0 ? stays_of_holder(id, waiters) : std::vector<Timeline::Stay>();
    if (stays.empty()) {
      if (waiter.owner_pid != 0) {
        text += ", " + waiter.tie + " process " + std::to_string(waiter.owner_pid);
      } else if (id != 0) {
        text += ", " + waiter.tie + " thread " + std::to_string(id);
      } else if (waiter.is_at_lock()) {
        text += ", with no holder on record";
      }
      return;
    }
    const Entry& holder = most_typical(stays);
    const model::Thread thread = expander_.thread(holder);
    text += ", " + waiter.tie + ' ';
    if (owners.size() > 1) text += std::to_string(owners.size()) + " threads in turn, most of all ";
    text += model::thread_text(thread);
    // In a cycle, what it does has been told.
    const bool is_told =
        std::ranges::count(text_.holders, id) > 0 || holder.state->cause == run_.stays.front().state().cause;
    text_.holders.push_back(id);
    if (is_told) return;
    if (holder.state->awaited.empty()) {
      text += ", which was " + place(thread);
      return;
    }
    text += ", which waited for " + holder.state->awaited + diagnose::within_call(process_, thread);
    std::vector<Timeline::Stay> next = stays;
    std::erase_if(next,
                  [&](const Timeline::Stay& stay) { return stay.state().cause != holder.state->cause; });
    if (text_.holders.size() < most_links) add_holders(next, *holder.state);
  }

  const Timeline& timeline_;
  const Run& run_;
  model::Snapshot process_;
  Expander expander_{process_};
  RunText text_;
};

}  // namespace

RunText describe_run(const Timeline& timeline, const Run& run) {
  return RunDescriber(timeline, run).describe();
}

}  // namespace threadvitals::history
