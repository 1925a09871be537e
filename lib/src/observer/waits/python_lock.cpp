// CPython's global interpreter lock, and the locks of its `threading` module.
//
// The GIL is a flag under a condition variable, in the exported `_PyRuntime`. Its waiters wake every 5 ms to
// ask the holder to let go, so only its count of switches tells whether they get anywhere.

#include <array>

#include "observer/model/spelling.hpp"
#include "observer/waits/futex_wait.hpp"

namespace threadvitals::waits {
namespace {

/// What comes before the GIL's condition variable.
struct GilState {
  std::uint64_t interval_microseconds;
  std::uint64_t last_holder;
  std::int32_t locked;
  std::uint64_t switches;
};

/// A thread state has its thread's `pthread_t` and then its id, at an offset that differs between versions.
pid_t thread_of_state(const FutexWait& wait, std::uint64_t state) {
  const source::Memory& memory = wait.memory;
  const auto words = memory.read_value<std::array<std::uint64_t, 32>>(state);
  for (std::size_t i = 0; words && i + 1 < words->size(); ++i) {
    const auto id = static_cast<std::int64_t>((*words)[i + 1]);
    if (is_thread_id(id) && wait.scene->runtime.library->thread_id_of(memory, (*words)[i]) == id)
      return static_cast<pid_t>(id);
  }
  return 0;
}

std::optional<LockWait> read_gil(const FutexWait& wait) {
  // A waiter sleeps on one of two words, which lie at 40 in a condition variable, and at 32 from glibc 2.41.
  for (const std::uint64_t offset : {40, 32}) {
    const std::uint64_t address = wait.word / 8 * 8 - offset - sizeof(GilState);
    const auto gil = wait.memory.read_value<GilState>(address);
    constexpr std::uint64_t hour = 3'600'000'000;
    if (!gil || gil->interval_microseconds == 0 || gil->interval_microseconds > hour ||
        (gil->locked & ~1) != 0 || !wait.memory.read_value<char>(gil->last_holder)) {
      continue;
    }
    LockWait lock{.kind = model::WaitKind::lock, .address = address, .name = "the GIL", .restless = true};
    const auto version =
        wait.memory.read_value<std::uint32_t>(variable_beside(*wait.scene, address, "Py_Version"));
    const std::uint32_t release = version.value_or(0) >> 16;
    if (release < 0x30b || release > 0x30e) {
      lock.note = "Cannot tell which thread holds the GIL: that is known only for CPython 3.11 to 3.14.";
      return lock;
    }
    lock.owner = gil->locked == 1 ? thread_of_state(wait, gil->last_holder) : 0;
    lock.evidence = LockWait::Evidence::layout;
    lock.progress_address = address + offsetof(GilState, switches);
    lock.progress = gil->switches;
    return lock;
  }
  return std::nullopt;
}

}  // namespace

std::optional<LockWait> read_python_lock(const FutexWait& wait) {
  if (wait.timed && variable_at(*wait.scene, wait.word).starts_with("_PyRuntime+")) {
    if (auto gil = read_gil(wait)) return gil;
  }
  runtimes::Interpreter* interpreter = wait.scene->interpreter;
  // Native code that Python has called may wait too, for things of its own.
  const bool is_pythons = interpreter != nullptr && wait.library_frames < wait.frames.size() &&
                          interpreter->owns(wait.frames[wait.library_frames]);
  if (auto awaited = is_pythons ? interpreter->awaited_by(*wait.sample, wait.word) : std::nullopt) {
    const bool is_lock = awaited->address != 0;
    return LockWait{.kind = awaited->kind,
                    .address = is_lock ? awaited->address : wait.word,
                    .owner = awaited->owner,
                    .evidence = LockWait::Evidence::layout,
                    .name = is_lock ? awaited->name + " at " + model::hex_text(awaited->address) : ""};
  }
  if (wait.frame_named("PyThread_acquire_lock") == nullptr && wait.frame_named("_PyMutex_Lock") == nullptr) {
    return std::nullopt;
  }
  // Without Python's frames, nothing tells a lock from the queues, events and joins that are built on it.
  return LockWait{
      .kind = model::WaitKind::lock, .address = wait.word, .name = "a Python lock", .signals_events = true};
}

}  // namespace threadvitals::waits
