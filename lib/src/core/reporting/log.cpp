#include "core/reporting/log.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <new>
#include <system_error>
#include <utility>
#include <vector>

#include <threadvitals/detail/observation.hpp>

#include "core/reporting/label.hpp"
#include "core/reporting/standard_error.hpp"
#include "ledger/per_process.hpp"
#include "ledger/region.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {
namespace {

constexpr unsigned most_lines_of_a_kind = 10;
constexpr unsigned most_lines = 100;

struct LogState {
  std::atomic<bool> warned_of_private_ledger{false};

  /// Guards what follows, and is held during a call of a receiver.
  std::mutex mutex;
  std::vector<const detail::LogReceiver*> receivers;
  /// The lines of the current minute, in all and by pool and kind.
  std::chrono::steady_clock::time_point minute_ends;
  unsigned lines = 0;
  std::map<std::pair<std::string, std::string>, unsigned> lines_by_kind;
};

using ProcessLog = ledger::PerProcess<LogState>;

}  // namespace

void log_warning(std::string_view pool, std::string_view kind, std::string text) {
  const ledger::Uncancellable uncancellable;
  LogState& log = ProcessLog::get();
  std::unique_lock lock(log.mutex);
  if (const auto now = std::chrono::steady_clock::now(); now >= log.minute_ends) {
    log.minute_ends = now + std::chrono::minutes(1);
    log.lines = 0;
    log.lines_by_kind.clear();
  }
  if (log.lines == most_lines) return;
  unsigned& lines_of_kind = log.lines_by_kind[{std::string(pool), std::string(kind)}];
  if (lines_of_kind == most_lines_of_a_kind) return;
  ++lines_of_kind;
  if (++log.lines == most_lines) {
    text += " (further lines about any pool are left out for up to a minute)";
  } else if (lines_of_kind == most_lines_of_a_kind) {
    text += " (further lines like this one are left out for up to a minute)";
  }

  if (!log.receivers.empty()) return log.receivers.back()->warning(text);
  lock.unlock();
  write_to_standard_error("threadvitals: " + one_line(text) + '\n');
}

void log_notice(std::string_view text) {
  const ledger::Uncancellable uncancellable;
  LogState& log = ProcessLog::get();
  std::unique_lock lock(log.mutex);
  if (!log.receivers.empty()) return log.receivers.back()->notice(text);
  lock.unlock();
  write_to_standard_error("threadvitals: " + one_line(text) + '\n');
}

bool is_monitored() noexcept {
  LogState* log = ProcessLog::existing();
  if (log == nullptr) return false;
  const std::lock_guard lock(log->mutex);
  return !log->receivers.empty();
}

void warn_if_ledger_is_private() noexcept try {
  const int error = ledger::Region::instance().sharing_error();
  if (error == 0 || ProcessLog::get().warned_of_private_ledger.exchange(true)) return;
  log_warning({}, "ledger",
              "cannot share the ledger (memfd_create: " + std::generic_category().message(error) +
                  "). Pools and a Monitor work, but an agent will not see this process's pools.");
} catch (const std::bad_alloc&) {
}

}  // namespace threadvitals::pool

namespace threadvitals::detail {

LogReceiver::LogReceiver(std::function<void(std::string_view)> receive,
                         std::function<void(std::string_view)> receive_notice)
    : receive_(std::move(receive)), receive_notice_(std::move(receive_notice)) {
  pool::LogState& log = pool::ProcessLog::get();
  const std::lock_guard lock(log.mutex);
  log.receivers.push_back(this);
}

LogReceiver::~LogReceiver() {
  if (pool::LogState* log = pool::ProcessLog::existing()) {
    const std::lock_guard lock(log->mutex);
    std::erase(log->receivers, this);
  }
}

}  // namespace threadvitals::detail
