// What the monitor library needs of core. Not for applications.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include <threadvitals/detail/export.h>

namespace threadvitals::detail {

/// This process's ledger, made on first use. It stays at this address for good, also after a fork.
THREADVITALS_EXPORT std::span<const std::byte> ledger_memory();

/// While one exists, core's warnings go to the newest instead of to standard error, and core leaves worker
/// deaths and halted keys to the observer, which reads them from the ledger. A forked child starts with none.
class THREADVITALS_EXPORT LogReceiver {
 public:
  /// `receive` is called on the application's threads, one call at a time. It must not block or throw.
  /// `receive_notice` takes, in the same way, the lines that are no warnings.
  explicit LogReceiver(std::function<void(std::string_view)> receive,
                       std::function<void(std::string_view)> receive_notice = nullptr);
  LogReceiver(const LogReceiver&) = delete;
  LogReceiver& operator=(const LogReceiver&) = delete;
  ~LogReceiver();

  void warning(std::string_view line) const { receive_(line); }
  void notice(std::string_view line) const { (receive_notice_ ? receive_notice_ : receive_)(line); }

 private:
  const std::function<void(std::string_view)> receive_;
  const std::function<void(std::string_view)> receive_notice_;
};

}  // namespace threadvitals::detail
