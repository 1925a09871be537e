// How the model's values are written for people and in documents. None of this depends on the locale.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "observer/model/snapshot.hpp"

namespace threadvitals::model {

/// The public spellings, in the order of each enumeration.
inline constexpr std::array<std::string_view, 4> thread_state_names{"RUNNABLE", "BLOCKED", "WAITING",
                                                                    "TIMED_WAITING"};
inline constexpr std::array<std::string_view, 12> wait_kind_names{"mutex", "rwlock",    "join",   "condition",
                                                                  "io",    "disk",      "sleep",  "other",
                                                                  "lock",  "file_lock", "future", "child"};
inline constexpr std::array<std::string_view, 12> resource_kind_names{
    "none", "other", "file", "device", "pipe", "tcp", "udp", "unix", "socket", "poll", "epoll", "children"};
inline constexpr std::array<std::string_view, 2> language_names{"native", "python"};
inline constexpr std::array<std::string_view, 3> pool_kind_names{"thread_pool", "probe", "group"};
inline constexpr std::array<std::string_view, 2> pool_origin_names{"declared", "inferred"};
inline constexpr std::array<std::string_view, 3> pool_state_names{"running", "shutting_down", "terminated"};
inline constexpr std::array<std::string_view, 3> trigger_names{"rejected", "blocked", "backlog"};

template <class Enumeration, std::size_t Size>
std::string spelled(Enumeration value, const std::array<std::string_view, Size>& names) {
  return std::string(names.at(static_cast<std::size_t>(value)));
}

/// "0x1f", with zeros after the "0x" up to `digits`.
std::string hex_text(std::uint64_t number, std::size_t digits = 0);

std::string decimal_text(double number, int decimals);

/// "350 ms", "2.5 s", "12 s", "4 min", "3.5 h".
std::string duration_text(double seconds);

/// "1 thread", "2 threads".
std::string count_text(std::uint64_t count, std::string_view noun);

/// "2026-12-25T16:00:00.123Z", and back.
std::string time_text(Time time);
std::optional<Time> time_from_text(std::string_view text);

/// A path, "pipe:[81]", "tcp 127.0.0.1:41000 -> 127.0.0.1:3306", "tcp 0.0.0.0:80 (listening)",
/// "unix /run/db.sock", or "5 descriptors: " and the first few. Empty if there is none.
std::string resource_text(const Resource& resource);

/// "orders-3 (4103)".
std::string thread_text(const Thread& thread);

/// "worker" for "worker-12": what threads of one kind have in common. Never empty.
std::string name_without_number(std::string_view name);

/// `task "price cart"`, or "an unlabelled task". With a context, `task "price cart" [req=r7]`.
std::string task_text(std::string_view label, std::string_view context = {});

/// A demangled name without its return type, template arguments and parameters: "shop::Cart::pay".
std::string short_function_name(std::string_view demangled);

/// The short name of a frame's function, else "libc.so.6+0x1234", else its address. For Python,
/// "fetch_prices (app.py:12)".
std::string frame_text(const Snapshot& snapshot, const Frame& frame);

inline double seconds_between(Time earlier, Time later) {
  // Apart, since times from a file or a ledger may be far enough from each other to overflow.
  using Seconds = std::chrono::duration<double>;
  return Seconds(later.time_since_epoch()).count() - Seconds(earlier.time_since_epoch()).count();
}

}  // namespace threadvitals::model
