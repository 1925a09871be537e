// A Monitor's threads have a table of descriptors of their own. So the host cannot close our descriptors, we
// use none of its numbers, and to close a file does not release the host's `fcntl` locks on it.
//
// A thread shares the table of the thread that starts it, and cannot go back. So one thread stays in each
// table, and work crosses over by way of it:
//
//   the host's table                                our table
//   the constructor, a scrape  --> tv-monitor -->   the observer, the server, and all that they start
//   the log, callbacks, `exit` <--  tv-host   <--
//
// None of the host's code may run in our table, not even a destructor: its numbers mean other files there.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

namespace threadvitals::monitor {

/// A thread that stays in one table of descriptors, and runs jobs there in order.
/// Any thread may call any member.
class TableThread {
 public:
  using Job = std::function<void()>;

  /// Where the kernel gives no table of its own, `own` is the host's too.
  enum class Table { hosts, own };

  struct Finished : std::runtime_error {
    Finished() : std::runtime_error("the Monitor has stopped") {}
  };

  struct Options {
    std::string name;
    Table table = Table::hosts;
    /// Run about once a second, between jobs.
    Job each_second;
    /// Run as the thread ends.
    Job last;
  };

  /// Call it in the host's table. Throws std::system_error if no thread can be started.
  explicit TableThread(const Options& options);
  TableThread(const TableThread&) = delete;
  TableThread& operator=(const TableThread&) = delete;
  /// Leaves the thread behind, unless `finish` has seen it end.
  ~TableThread();

  // These three throw `Finished` once `finish` has been called.

  /// Runs the job, waits for it, and throws what it threw.
  void call(const Job& job) const;
  /// The same on a new thread, for a job that may hang.
  void call_aside(const std::string& name, const Job& job) const;
  /// Runs the job on a new thread, or on this one if none can be started. Does not wait.
  void start(const std::string& name, Job job) const;

  /// Ends the thread after the jobs that it has, and waits for that. Once one call has run out of
  /// patience, no later one waits. It allocates nothing.
  void finish(std::optional<std::chrono::seconds> patience = std::nullopt) noexcept;

 private:
  struct State;
  void post(Job job) const;

  std::shared_ptr<State> state_;
  /// Guarded by the state's mutex.
  std::thread thread_;
};

}  // namespace threadvitals::monitor
