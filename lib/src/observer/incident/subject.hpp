#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "observer/incident/process_record.hpp"
#include "observer/model/dump.hpp"
#include "observer/model/history.hpp"

namespace threadvitals::incident {

/// The process that an incident is about. Any thread may call any member, also after the process has ended.
class Subject {
 public:
  virtual ~Subject() = default;

  virtual ProcessRecord& record() const = 0;
  virtual int pid() const = 0;
  /// Nothing if it is not known.
  virtual std::optional<model::Time> start_time() const = 0;

  virtual std::vector<model::Pool> pools() const = 0;

  /// Takes the stacks of `first_pool`'s workers first. Returns nothing if the process has ended, and throws
  /// std::runtime_error, naming the cause, if the capture fails for another reason.
  virtual std::optional<model::Dump> take_dump(const std::string& first_pool) = 0;

  /// Only the pools and their findings, for when the threads cannot be read.
  virtual model::Dump dump_without_stacks() const = 0;

  /// The threads that have not been on a CPU since the snapshot. Nothing if the process has ended.
  virtual std::optional<std::vector<int>> unmoved_threads(const model::Snapshot& snapshot) const = 0;

  /// The last minute of that pool; or, with no name, of the first few.
  virtual std::vector<model::PoolHistory> pool_history(const std::string& pool) const = 0;
  /// The threads between these times. Nothing if there are no samples of them.
  virtual std::optional<model::History> thread_history(model::Time since, model::Time until) const = 0;

  const model::Time watched_since = std::chrono::system_clock::now();
};

}  // namespace threadvitals::incident
