#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "observer/incident/recorded_findings.hpp"

namespace threadvitals::incident {

/// What belongs to a service's name, and so is shared by its processes and carries on over a restart.
struct ProcessRecord {
  ProcessRecord(std::string process, base::Clock::duration dump_interval,
                std::shared_ptr<RecordedFindings::Peers> peers = nullptr)
      : name(std::move(process)), recorded(dump_interval, std::move(peers)) {}

  const std::string name;
  /// By `model::Kind`.
  std::array<std::atomic<std::uint64_t>, model::all_kinds.size()> incidents{};
  std::atomic<std::uint64_t> requested_dumps{0};
  std::atomic<std::uint64_t> incident_dumps{0};
  std::atomic<std::uint64_t> dump_failures{0};
  RecordedFindings recorded;
};

}  // namespace threadvitals::incident
