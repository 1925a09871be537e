#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "observer/base/serial_queue.hpp"

namespace threadvitals::base {

enum class LogLevel { debug, info, warning, error };
enum class LogFormat { text, json };

/// "debug", "info", "warn" or "warning", "error"; and "text" or "logfmt", "json".
/// Both throw std::invalid_argument, listing the choices.
LogLevel log_level_named(std::string_view name);
LogFormat log_format_named(std::string_view name);

struct LogOptions {
  LogLevel level = LogLevel::info;
  LogFormat format = LogFormat::text;
  /// Takes each message, with no time or line break, in place of standard error.
  std::function<void(LogLevel, std::string_view)> sink;
  /// If set, it starts a thread whenever there are lines, and the log keeps none of its own.
  SerialQueue::Starter starter;
};

/// The observer's log. Any thread may write, and none waits: lines go out on a thread of their own, and
/// those that a stuck sink leaves no room for are counted and dropped.
class Log {
 public:
  /// More members for a JSON line; the text format leaves them out.
  using Fields = std::vector<std::pair<std::string, std::string>>;

  explicit Log(LogOptions options = {});
  /// Writes what is queued, but gives up on a sink that is stuck.
  ~Log();

  /// The message may hold any bytes; control characters are spelled out. An urgent line overtakes the
  /// lines that wait for a slow sink, and is not dropped because of them.
  void write(LogLevel level, std::string_view message, Fields fields = {},
             SerialQueue::Priority priority = SerialQueue::Priority::ordinary) noexcept;
  void debug(std::string_view message) noexcept { write(LogLevel::debug, message); }
  void info(std::string_view message) noexcept { write(LogLevel::info, message); }
  void warning(std::string_view message) noexcept { write(LogLevel::warning, message); }
  void error(std::string_view message) noexcept { write(LogLevel::error, message); }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace threadvitals::base
