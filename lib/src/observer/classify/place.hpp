// Where a thread is, and what it waits for. Threads with equal values can be told of in one sentence.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::classify {

/// Where in the program a thread is. A part that is unknown or does not apply is empty.
struct Location {
  /// A well-known call of the C library that `function` has made: "getaddrinfo".
  std::string call;
  /// The program's own innermost function: "fetch_prices".
  std::string function;
  /// The function of a system library that it is in on the program's behalf: "curl_multi_poll".
  std::string library_function;
  /// A well-known call that has called `function`, as `exit` calls a destructor.
  std::string during;

  auto key() const { return std::tie(call, function, library_function, during); }
  bool operator==(const Location&) const = default;
  bool operator<(const Location& other) const { return key() < other.key(); }
};

struct Place {
  enum class State { stopped, frozen, in_wait, asleep, uninterruptible, on_cpu, waiting_for_cpu };

  /// `asleep` and `uninterruptible` are for a thread whose wait could not be read.
  State state = State::asleep;
  /// Of `in_wait`. All locks are `lock`, and the other two are set only where the kind alone says too little.
  model::WaitKind wait_kind = model::WaitKind::other;
  bool timed = false;
  std::string system_call;
  Location location;

  auto key() const { return std::tie(state, wait_kind, timed, system_call, location); }
  bool operator==(const Place&) const = default;
  bool operator<(const Place& other) const { return key() < other.key(); }
};

/// What a waiting thread needs in order to go on.
struct Awaited {
  enum class Kind {
    lock,
    file_lock,
    running_task,
    queued_task,
    room_in_pool,
    future,
    thread_end,
    child_end,
    vfork_child,
    room_to_write,
    data
  };

  Kind kind = Kind::lock;
  /// Of the lock, the file or socket, or the task.
  std::string name;
  std::string pool;
  /// The descriptor, if it is one of the three standard streams.
  std::optional<int> stream;

  auto key() const { return std::tie(kind, name, pool, stream); }
  bool operator==(const Awaited&) const = default;
  bool operator<(const Awaited& other) const { return key() < other.key(); }
};

Location location_of(const model::Snapshot& snapshot, const model::Thread& thread);
Place place_of(const model::Snapshot& snapshot, const model::Thread& thread);
/// The thread must have a wait.
Awaited awaited_of(const model::Thread& waiter);

/// The application's named functions on a stack, innermost first, each once, and without those of its
/// location.
std::vector<std::string> callers_of(const model::Snapshot& snapshot, const model::Thread& thread);

/// Runnable, but kept off the CPUs for most of the time.
bool waits_for_cpu(const model::Thread& thread);

}  // namespace threadvitals::classify
