#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "ledger/account.hpp"

namespace threadvitals::pool {

struct ExceptionText {
  std::string type;
  std::string message;

  static ExceptionText of(const std::exception& error);
  static ExceptionText of(const std::exception_ptr& error);
};

/// Tells observers why a worker died, and logs it if no hook or `Monitor` will. Where memory is short it says
/// less, or nothing; the counters do not depend on it.
class DeathReport {
 public:
  /// Notes what the slot shows: make it before the slot is cleared.
  DeathReport(const ledger::Account& account, ledger::WorkerSlot slot, ledger::DeathCause cause) noexcept;

  void explain(const std::exception_ptr& error) noexcept;
  /// For a task that has ended already, as an exception left it.
  void explain(ExceptionText error, ledger::TaskReading task) noexcept;

  std::string label() const { return event_.worker.task ? event_.worker.task->label : std::string(); }

  /// `handled` means that a hook takes it. `thread` may be empty.
  void send(std::string_view thread, bool handled) const noexcept;

 private:
  ledger::DeathEvent event_;
};

/// Logs it, unless a `Monitor` reports it.
void report_halted_key(std::string_view group, std::string_view key, std::string_view failure) noexcept;
void report_dropped_messages(std::string_view group, std::uint64_t messages) noexcept;

void report_hook_failure(std::string_view pool, const char* hook, const std::exception_ptr& error) noexcept;

}  // namespace threadvitals::pool
