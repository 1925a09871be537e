// The records of the event rings.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ledger/reading.hpp"

namespace threadvitals::ledger {

/// So that one event takes at most two thirds of its ring.
inline constexpr std::size_t max_event_workers = 2048;
inline constexpr std::size_t max_message_bytes = 1024;

struct ExhaustionEvent {
  std::uint64_t unix_ns = 0;
  ExhaustionTrigger trigger = ExhaustionTrigger::rejected;
  std::string pool;
  Counts counts;
  std::vector<WorkerReading> workers;
};

struct DeathEvent {
  std::uint64_t unix_ns = 0;
  DeathCause cause = DeathCause::exception;
  std::uint64_t pool_id = 0;
  std::string pool;
  WorkerReading worker;
  std::string exception_type;
  std::string exception_message;
};

std::vector<Word> encode(const ExhaustionEvent& event);
std::vector<Word> encode(const DeathEvent& event);

/// False if the words are not such an event.
bool decode(std::span<const Word> words, ExhaustionEvent& event);
bool decode(std::span<const Word> words, DeathEvent& event);

}  // namespace threadvitals::ledger
