#pragma once

#include <sys/types.h>

#include "observer/runtimes/interpreter.hpp"
#include "observer/runtimes/python/objects.hpp"

namespace threadvitals::runtimes::python {

/// CPython's threads, read from nothing but its memory. The functions are those of `Interpreter`.
class Threads {
 public:
  /// `runtime` is the address of `_PyRuntime`. The allowance is as for `Objects`.
  Threads(const source::Memory& memory, const Layout& layout, std::uint64_t runtime, std::size_t allowance);

  source::InterpretedStack stack_of(pid_t thread, bool stands_still, std::size_t most_frames);
  std::string name_of(pid_t thread);
  std::optional<Awaited> awaited_by(const source::InterpretedStack& stack, std::uint64_t word);

 private:
  struct Code {
    /// Without a line.
    model::Frame frame;
    std::vector<std::uint8_t> line_table;
    /// By the index of an instruction.
    std::map<std::uint64_t, int> lines;
  };
  /// A frame as it lies in memory.
  struct Step {
    std::uint64_t frame = 0, code = 0;
    bool is_generator = false;
    /// On the native stack; 0 if unknown.
    std::uint64_t call = 0;
    std::uint64_t instruction = 0;

    bool operator==(const Step&) const = default;
  };
  struct Walk {
    /// Innermost first.
    std::vector<Step> steps;
    std::string problem;
  };

  Walk walk(pid_t thread, std::size_t most_frames);
  void walk_state(const Record& state, std::size_t most_frames, Walk& walk);
  Walk steady_walk(pid_t thread, std::size_t most_frames);
  bool add_frame(const Step& step, std::vector<model::Frame>& frames);
  Code* code_in(const Record& header);
  /// Each `threading.Thread`, by its thread's id.
  const std::map<pid_t, std::uint64_t>& instances();
  /// The lock or queue that a futex belongs to; 0 if it is not found.
  std::uint64_t object_behind(std::uint64_t word, std::uint64_t variables);

  const Layout layout_;
  Objects objects_;
  std::vector<std::uint64_t> interpreters_;
  /// A thread has a state in each interpreter that it has entered.
  std::multimap<pid_t, std::uint64_t> states_;
  /// By `pthread_t`, which Python calls a thread's ident.
  std::map<std::uint64_t, pid_t> ids_;
  std::optional<std::map<pid_t, std::uint64_t>> instances_;
  /// By what they point to and their first line. An address alone would not do, since it can be reused.
  std::map<std::array<std::uint64_t, 4>, Code> codes_;
  std::map<std::uint64_t, std::uint64_t> objects_behind_;
};

}  // namespace threadvitals::runtimes::python
