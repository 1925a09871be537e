// Every thread's stack, from inside the process. No Monitor is needed.
//
//   std::cerr << threadvitals::dump_threads().to_string();
//
// Blocked threads are not woken. A running one is sampled by perf or, where that is not allowed, gets a
// signal if it is plainly computing.
#pragma once

#include <threadvitals/detail/export.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace threadvitals {

enum class DumpFormat { text, jstack, json, folded };

struct DumpOptions {
  /// Files, lines and inlined frames, which cost time and memory.
  bool lines = false;
  /// As `MonitorOptions::dump_signal`; THREADVITALS_DUMP_SIGNAL wins here too.
  std::optional<int> dump_signal;
};

/// A process at one moment. It never changes and is cheap to copy; any thread may call any member.
class THREADVITALS_EXPORT Dump {
 public:
  struct Thread {
    int id = 0;
    std::string name;
    /// RUNNABLE, BLOCKED, WAITING or TIMED_WAITING.
    std::string state;
    /// Empty unless it is a pool's worker.
    std::string pool;
    /// The label of the task that it is running, if it is running one.
    std::optional<std::string> task;
    /// Innermost first: a demangled name, else "module+0x1234".
    std::vector<std::string> frames;
    bool stack_complete = false;
    /// The `TaskContext` of that task, if it has one.
    std::string context;
  };

  struct Finding {
    /// "deadlock", "stuck_task" and so on.
    std::string kind;
    std::string summary;
    std::string pool;
    std::vector<int> thread_ids;
  };

  struct Content;
  /// Empty.
  Dump();
  explicit Dump(std::shared_ptr<const Content> content);
  /// There is no move, so that none is ever left without content.
  Dump(const Dump&) = default;
  Dump& operator=(const Dump&) = default;

  const std::vector<Thread>& threads() const;
  const std::vector<Finding>& findings() const;

  /// The JSON format has all that is known, which is more than the members above.
  std::string to_string(DumpFormat format = DumpFormat::text) const;

 private:
  std::shared_ptr<const Content> content_;
};

/// Any thread may call this, but not a signal handler. What cannot be read is marked in the dump; it
/// throws std::runtime_error only if there is nothing to show, as without /proc.
THREADVITALS_EXPORT Dump dump_threads(const DumpOptions& options = {});

}  // namespace threadvitals
