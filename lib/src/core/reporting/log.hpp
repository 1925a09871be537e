// Core's log. Every line that core writes goes through here. Any thread may call these.
#pragma once

#include <string>
#include <string_view>

namespace threadvitals::pool {

/// Sends one line to the `Monitor`'s log, or else to standard error. It never waits for either.
///
/// In a minute it lets through 10 lines of one `kind` for one pool, and 100 in all. May throw std::bad_alloc.
void log_warning(std::string_view pool, std::string_view kind, std::string text);

/// Logs a change that somebody asked for. Such lines are never left out. May throw std::bad_alloc.
void log_notice(std::string_view text);

/// True if a `Monitor` is running, which reports worker deaths and halted keys itself.
bool is_monitored() noexcept;

/// Logs, once in a process, that no agent can read the ledger, if that is so. Call it when a pool is made.
void warn_if_ledger_is_private() noexcept;

}  // namespace threadvitals::pool
