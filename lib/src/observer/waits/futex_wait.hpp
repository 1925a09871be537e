// Every lock ends in a futex wait. Each `read_` function here knows one kind, lives in the file of its name,
// and returns nothing for a wait of another kind. To add a kind, add a function, and list it in
// futex_wait.cpp. The C libraries' own locks are reached through c_library.hpp.
#pragma once

#include <linux/futex.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "observer/waits/scene.hpp"

namespace threadvitals::waits {

/// A thread that is blocked in the futex system call.
struct FutexWait {
  /// Nothing if `call` is no futex wait. `scene` and `sample` are null for a quick look without stacks.
  static std::optional<FutexWait> of(const source::Memory& memory, const source::SystemCall& call,
                                     const Scene* scene = nullptr, const source::Sample* sample = nullptr);

  const source::Memory& memory;
  const Scene* scene = nullptr;
  const source::Sample* sample = nullptr;
  std::uint64_t word = 0;
  std::uint64_t stack_pointer = 0;
  /// FUTEX_WAIT, FUTEX_WAIT_BITSET or, for all that inherit priority, FUTEX_LOCK_PI.
  int operation = 0;
  bool shared = false;
  bool timed = false;
  /// What the word held when the thread went to sleep.
  std::uint32_t value = 0;
  std::span<const model::Frame> frames;
  /// How many of the innermost frames are the C library's. In a static program that is a guess.
  std::size_t library_frames = 0;
  bool library_is_separate = false;

  /// Whether one of the C library's frames has this in its name.
  bool under(std::string_view name) const;
  /// The innermost of the first few frames, in any module, that has this in its name; null if none.
  const model::Frame* frame_named(std::string_view name) const;
  /// The same for a function of libc++ that begins so, after its namespace.
  const model::Frame* libcxx_frame(std::string_view name) const;
};

/// What a futex wait is for.
struct LockWait {
  enum class Evidence {
    none,    ///< It only looks like this kind.
    layout,  ///< The code has no names, but the memory is laid out as this kind of lock is.
    call     ///< The stack shows the lock call, or the wait is unmistakable.
  };

  model::WaitKind kind = model::WaitKind::mutex;
  /// Of the lock itself, which need not be the futex word.
  std::uint64_t address = 0;
  /// In the process's own PID namespace; 0 if none is known.
  pid_t owner = 0;
  Evidence evidence = Evidence::none;
  /// The owner is not on record, but was told by its stack.
  bool inferred = false;
  /// If this is empty, the lock is named after the variable at its address.
  std::string name;
  /// The rest are as in `model::Wait`. A restless wait has no time limit, whatever its system call has.
  bool restless = false;
  bool signals_events = false;
  std::uint64_t progress_address = 0;
  /// The value at `progress_address`.
  std::uint64_t progress = 0;
  std::string pool;
  std::optional<std::string> task;
  /// For the dump's notes, if there is something that cannot be told.
  std::string note;

  bool operator==(const LockWait&) const = default;
};

/// Tries each kind. Nothing for most condition variables, semaphores and futexes of unknown use.
std::optional<LockWait> read_lock_wait(const FutexWait& wait);

// These need the scene, but no stack.
std::optional<LockWait> read_future(const FutexWait& wait);
std::optional<LockWait> read_blocked_submit(const FutexWait& wait);

// These need the scene and the stacks.
std::optional<LockWait> read_static_guard(const FutexWait& wait);
std::optional<LockWait> read_once_flag(const FutexWait& wait);
std::optional<LockWait> read_libcxx_lock(const FutexWait& wait);
std::optional<LockWait> read_python_lock(const FutexWait& wait);
std::optional<LockWait> read_ownerless_lock(const FutexWait& wait);

/// `call` if the C library's frames have that name, and `layout` if the innermost has no name to go by.
LockWait::Evidence evidence_for(const FutexWait& wait, std::string_view call);

/// The words of a stack between two addresses, as far as they can be read.
std::vector<std::uint64_t> stack_words(const source::Memory& memory, std::uint64_t begin, std::uint64_t end);

/// The same for the waiter's frames inside `frame`, and that one. They have saved its callers' registers.
std::vector<std::uint64_t> words_up_to(const FutexWait& wait, const model::Frame& frame);

/// "the stdio lock of audit.log". Empty without a scene.
std::string stream_name(const FutexWait& wait, int descriptor);

/// "g_accounts+24"; empty if no variable is known there.
std::string variable_at(const Scene& scene, std::uint64_t address);

/// The address of a named variable of the module that holds `near`; 0 if it has none.
std::uint64_t variable_beside(const Scene& scene, std::uint64_t near, std::string_view name);

}  // namespace threadvitals::waits
