// What a sample holds of a thread, in interned parts, and the way there from a snapshot and back.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "observer/classify/place.hpp"
#include "observer/history/interner.hpp"
#include "observer/model/history.hpp"

namespace threadvitals::history {

struct StoredModule {
  model::Module module;

  auto key() const { return std::tie(module.load_bias, module.build_id, module.path); }
  std::size_t bytes() const { return module.name.size() + module.path.size() + module.build_id.size(); }
};

struct StoredFrame {
  /// Its `module` and `stack_pointer` are not set.
  model::Frame frame;
  std::shared_ptr<const StoredModule> module;

  auto key() const {
    return std::tie(frame.address, module, frame.interrupted, frame.interpreter, frame.function);
  }
  std::size_t bytes() const { return frame.function.capacity() + frame.file.capacity(); }
};

struct StoredStack {
  std::vector<std::shared_ptr<const StoredFrame>> frames;
  bool complete = false;

  auto key() const { return std::tie(complete, frames); }
  std::size_t bytes() const { return frames.capacity() * sizeof(std::shared_ptr<const StoredFrame>); }
};

/// The same for threads that are held up by one thing.
struct Cause {
  enum class Kind { none, stopped, running, lock, other_want, place, unknown_place };

  Kind kind = Kind::none;
  /// The group that runs, the lock, or the pool that is waited for.
  std::string name;
  classify::Place place;

  /// The thread is idle, or nothing is known of it.
  bool empty() const { return kind == Kind::none; }
  bool operator==(const Cause&) const = default;
  bool operator<(const Cause& other) const {
    return std::tie(kind, name, place) < std::tie(other.kind, other.name, other.place);
  }
};

/// What a thread is doing.
struct State {
  /// Its `stack` is not set.
  model::Activity activity;
  std::shared_ptr<const StoredStack> stack;
  Cause cause;
  /// Set if it waits for something in particular.
  std::optional<classify::Awaited> awaited;
  /// The other process that it waits for; 0 if none is known.
  int owner_pid = 0;

  bool is_running() const { return activity.kernel_state == model::KernelState::running; }
  bool is_at_lock() const;
  /// It is idle, or nothing shows that it is not.
  bool may_be_idle() const { return activity.idle || cause.kind == Cause::Kind::unknown_place; }
  /// At a lock, and not merely for its turn to wait for work.
  bool contends() const { return cause.kind == Cause::Kind::lock; }

  auto key() const {
    const model::Activity& a = activity;
    return std::tie(stack, a.state, a.kernel_state, a.wait_kind, a.owner_id, a.idle, owner_pid, a.task,
                    a.pool, a.system_call, a.resource, a.lock_name, a.group, cause, awaited);
  }
  std::size_t bytes() const;
};

struct Identity {
  int id = 0;
  std::string name;

  auto key() const { return std::tie(id, name); }
  /// The kernel's names are short enough to lie in the string itself.
  static std::size_t bytes() { return 0; }
};

/// One thread in one sample.
struct Entry {
  std::shared_ptr<const Identity> thread;
  /// Null marks a thread that has gone.
  std::shared_ptr<const State> state;
  /// It is known to have been held up by its cause for a while, and was not just passing through.
  bool lasting = false;

  bool operator==(const Entry&) const = default;
};

/// The interned parts of one process's history. Not thread-safe.
class States {
 public:
  /// `thread` is one of `snapshot`'s, whose idle threads have been marked.
  Entry entry_of(const model::Snapshot& snapshot, const model::Thread& thread);
  /// The same state for a thread that has turned out to hold a lock which others need.
  std::shared_ptr<const State> as_holder(State state);

  void collect();
  std::size_t bytes() const;

 private:
  std::shared_ptr<const StoredStack> stack_of(const model::Snapshot& snapshot, const model::Thread& thread);

  Interner<StoredModule> modules_;
  Interner<StoredFrame> frames_;
  Interner<StoredStack> stacks_;
  Interner<State> states_;
  Interner<Identity> identities_;
};

/// Turns interned parts back into plain values, whose frames refer to the modules of one snapshot.
class Expander {
 public:
  /// Adds modules to `process` as frames need them. It must outlive this.
  explicit Expander(model::Snapshot& process) : process_(process) {}

  const model::Snapshot& process() const { return process_; }
  model::Stack stack(const StoredStack& stored, std::size_t most_frames = SIZE_MAX);
  model::Thread thread(const Entry& entry);

 private:
  std::size_t index_of(const StoredModule& stored);

  model::Snapshot& process_;
  std::map<const StoredModule*, std::size_t> indexes_;
};

}  // namespace threadvitals::history
