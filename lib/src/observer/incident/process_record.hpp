#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "observer/incident/rate_limit.hpp"
#include "observer/model/finding.hpp"

namespace threadvitals::incident {

/// What belongs to a process's name, and so carries on when the process is restarted.
struct ProcessRecord {
  static constexpr std::size_t lines_a_minute = 10;

  ProcessRecord(std::string process, base::Clock::duration dump_interval)
      : name(std::move(process)), incident_limit(dump_interval) {}

  const std::string name;

  /// By `model::Kind`.
  std::array<std::atomic<std::uint64_t>, model::all_kinds.size()> incidents{};
  std::atomic<std::uint64_t> requested_dumps{0};
  std::atomic<std::uint64_t> incident_dumps{0};
  std::atomic<std::uint64_t> dump_failures{0};

  RateLimit incident_limit;
  /// For the log lines about what gets no incident of its own.
  RateLimit line_limit{std::chrono::minutes(1), lines_a_minute};
};

}  // namespace threadvitals::incident
