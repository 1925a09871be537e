// A runtime that keeps frames of its own. Each has a folder here, and is listed in `find_interpreter`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "observer/source/sample.hpp"
#include "observer/unwind/module_map.hpp"

namespace threadvitals::runtimes {

/// What a futex wait is for, in the terms of the program.
struct Awaited {
  /// `lock`, `join`, `future` or `condition`.
  model::WaitKind kind = model::WaitKind::condition;
  /// Of a lock: its address, and its name for people.
  std::uint64_t address = 0;
  std::string name;
  /// As the process sees it; 0 if none is on record.
  pid_t owner = 0;
};

/// One process's interpreter, for one dump. Thread ids are the process's own. Not thread-safe.
class Interpreter {
 public:
  virtual ~Interpreter() = default;

  /// Never pauses the thread. Unless it `stands_still`, gives only the frames on which several readings
  /// agree.
  virtual source::InterpretedStack stack_of(pid_t thread, bool stands_still, std::size_t most_frames) = 0;
  /// The name that the program has given it; empty if none.
  virtual std::string name_of(pid_t thread) = 0;
  /// For a thread that sleeps on the futex `word`. Nothing if that cannot be told.
  virtual std::optional<Awaited> awaited_by(const source::Sample& sample, std::uint64_t word) = 0;

  /// Whether a native frame is the interpreter's own.
  virtual bool owns(const model::Frame& frame) const = 0;
  /// Whether its name shows that it runs interpreted frames.
  virtual bool evaluates(const model::Frame& frame) const = 0;
};

/// Null if the process has none that can be read. If it has one of an unknown build, a note says so.
/// `modules` must outlive it.
std::unique_ptr<Interpreter> find_interpreter(unwind::ModuleMap& modules, std::vector<std::string>& notes);

/// Moves the sample's interpreted frames to their places among its native ones, which must have their names.
void merge_frames(const Interpreter& interpreter, source::Sample& sample);

}  // namespace threadvitals::runtimes
