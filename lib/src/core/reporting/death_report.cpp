#include "core/reporting/death_report.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "core/reporting/log.hpp"

namespace threadvitals::pool {
namespace {

/// Counts the references to earlier parts of a mangled name, such as "S3_", and what looks like one.
int count_back_references(std::string_view name) {
  int count = 0;
  bool in_reference = false;
  for (const char letter : name) {
    if (in_reference && letter == '_') ++count;
    const bool is_digit = (letter >= '0' && letter <= '9') || (letter >= 'A' && letter <= 'Z');
    in_reference = letter == 'S' || letter == 'T' || (in_reference && is_digit);
  }
  return count;
}

std::string type_name(const std::type_info* type) {
  if (type == nullptr) return {};
  // The standard demangler cannot be stopped, and each reference can double its output.
  constexpr int max_back_references = 12;
  if (count_back_references(type->name()) > max_back_references) return type->name();
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : type->name();
}

std::string describe_exception(const std::string& type, const std::string& message) {
  return (type.empty() ? "an exception" : type) + (message.empty() ? "" : ": " + message);
}

}  // namespace

ExceptionText ExceptionText::of(const std::exception& error) {
  return {type_name(&typeid(error)),
          std::string(std::string_view(error.what()).substr(0, ledger::max_message_bytes))};
}

ExceptionText ExceptionText::of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& caught) {
    return of(caught);
  } catch (...) {
    return {type_name(abi::__cxa_current_exception_type()), {}};
  }
}

DeathReport::DeathReport(const ledger::Account& account, ledger::WorkerSlot slot,
                         ledger::DeathCause cause) noexcept
    : event_{.unix_ns = ledger::nanoseconds_on(CLOCK_REALTIME), .cause = cause, .pool_id = account.id()} {
  try {
    event_.pool = account.name();
    event_.worker = ledger::read_worker(slot.record(), account.clock().now());
  } catch (const std::bad_alloc&) {
  }
}

void DeathReport::explain(const std::exception_ptr& error) noexcept try {
  if (!error) return;
  ExceptionText text = ExceptionText::of(error);
  event_.exception_type = std::move(text.type);
  event_.exception_message = std::move(text.message);
} catch (const std::bad_alloc&) {
}

void DeathReport::explain(ExceptionText error, ledger::TaskReading task) noexcept {
  event_.exception_type = std::move(error.type);
  event_.exception_message = std::move(error.message);
  event_.worker.task = std::move(task);
}

void DeathReport::send(std::string_view thread, bool handled) const noexcept try {
  ledger::Region::instance().post(event_);
  if (handled || is_monitored()) return;

  const std::uint64_t id = event_.worker.thread_id;
  const std::string name = thread.empty() && id != 0 ? std::to_string(id) : std::string(thread);
  std::string text = (name.empty() ? "a worker" : "worker " + name) + " of pool " + event_.pool + " died ";
  if (!event_.worker.task) {
    text += "between tasks";
  } else {
    text += label().empty() ? "in a task with no label" : "in task \"" + label() + '"';
  }
  switch (event_.cause) {
    case ledger::DeathCause::exception:
      text += ", of " + describe_exception(event_.exception_type, event_.exception_message);
      break;
    case ledger::DeathCause::thread_exit:
      text += ": its thread exited or was cancelled";
      break;
    case ledger::DeathCause::vanished:
      text += ": its thread vanished, with no destructor run";
      break;
  }
  log_warning(event_.pool, "death", std::move(text));
} catch (const std::bad_alloc&) {
}

void report_halted_key(std::string_view group, std::string_view key, std::string_view failure) noexcept try {
  if (is_monitored()) return;
  log_warning(group, "halt",
              "key \"" + std::string(key) + "\" of group " + std::string(group) +
                  " is halted until it is resumed, by " + std::string(failure));
} catch (const std::bad_alloc&) {
}

void report_dropped_messages(std::string_view group, std::uint64_t messages) noexcept try {
  log_warning(group, "dropped",
              "group " + std::string(group) + " was destroyed with messages that it had not handled (" +
                  std::to_string(messages) + "). shutdown_now() would have returned them");
} catch (const std::bad_alloc&) {
}

void report_hook_failure(std::string_view pool, const char* hook, const std::exception_ptr& error) noexcept
    try {
  const ExceptionText text = ExceptionText::of(error);
  log_warning(
      pool, hook,
      hook + (" of pool " + std::string(pool)) + " threw " + describe_exception(text.type, text.message));
} catch (const std::bad_alloc&) {
}

}  // namespace threadvitals::pool
