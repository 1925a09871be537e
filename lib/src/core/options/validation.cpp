#include "core/options/validation.hpp"

#include <climits>
#include <cstdint>
#include <stdexcept>
#include <string>

#include <threadvitals/allow_agent.hpp>
#include <threadvitals/detail/observation.hpp>

#include "ledger/layout.hpp"

namespace threadvitals::pool {
namespace {

// A linker takes from the static library only the files that a program refers to. Every pool needs this file,
// which brings in two that a program must have although it never names them: the one that reads
// THREADVITALS_ALLOW_AGENT, and the one through which a Monitor finds this copy's pools.
[[gnu::used]] constexpr auto linked_for_the_agent = &allow_agent;
[[gnu::used]] constexpr auto linked_for_a_monitor = &detail::ledger_memory;

[[noreturn]] void refuse(std::string_view field, const std::string& problem) {
  throw std::invalid_argument("threadvitals: " + std::string(field) + ' ' + problem);
}

/// Shows a negative number that was converted to a size as the user wrote it.
std::string as_written(std::size_t value) { return std::to_string(static_cast<std::int64_t>(value)); }

void validate_capacity(std::string_view field, std::size_t capacity) {
  if (capacity != unbounded && static_cast<std::int64_t>(capacity) < 0)
    refuse(field, "is " + as_written(capacity) + ". For no limit, use threadvitals::unbounded");
}

}  // namespace

void validate_thread_count(std::string_view field, std::size_t threads) {
  if (threads > most_threads) {
    refuse(field, "is " + as_written(threads) + ", and must be from 0 to " + std::to_string(most_threads));
  }
}

std::size_t validated_sizes(std::size_t core_threads, std::size_t max_threads) {
  if (max_threads == unbounded) max_threads = most_threads;
  if (max_threads == 0) refuse("max_threads", "must be at least 1");
  validate_thread_count("core_threads", core_threads);
  validate_thread_count("max_threads", max_threads);
  if (core_threads > max_threads) {
    refuse("core_threads", "(" + as_written(core_threads) + ") must not exceed max_threads (" +
                               as_written(max_threads) + ')');
  }
  return max_threads;
}

void validate_common(std::string_view name, std::size_t queue_capacity, std::chrono::nanoseconds stuck_after,
                     std::chrono::nanoseconds exhausted_after) {
  if (name.empty() || name.size() > ledger::max_name_bytes) {
    refuse("name", "has " + std::to_string(name.size()) + " bytes, and must have 1 to " +
                       std::to_string(ledger::max_name_bytes));
  }
  validate_capacity("queue_capacity", queue_capacity);
  if (stuck_after.count() <= 0) refuse("stuck_after", "must be above zero, and under 292 years");
  if (exhausted_after.count() < 0) refuse("exhausted_after", "must not be negative; 0 turns it off");
}

PoolOptions validated(PoolOptions options) {
  validate_common(options.name, options.queue_capacity, options.stuck_after, options.exhausted_after);
  if (options.core_threads > options.max_threads) {
    if (!options.core_threads.is_set()) options.core_threads = options.max_threads;
    if (!options.max_threads.is_set()) options.max_threads = options.core_threads;
  }
  options.max_threads = validated_sizes(options.core_threads, options.max_threads);
  validate_capacity("delayed_capacity", options.delayed_capacity);
  if (options.keep_alive.count() < 0)
    refuse("keep_alive", "must not be negative, and must be under 292 years");
  if (options.allow_core_timeout && options.keep_alive.count() == 0) {
    refuse("keep_alive", "must be above zero when allow_core_timeout is set");
  }
  if (static_cast<unsigned>(options.growth) > static_cast<unsigned>(Growth::threads_first)) {
    refuse("growth", "is none of its enumerators");
  }
  if (static_cast<unsigned>(options.rejection) > static_cast<unsigned>(Rejection::block)) {
    refuse("rejection", "is none of its enumerators");
  }
  const auto least_stack = static_cast<std::size_t>(PTHREAD_STACK_MIN);
  if (options.stack_size != 0 && options.stack_size < least_stack) {
    refuse("stack_size", "is " + as_written(options.stack_size) + " bytes, and must be 0 or at least " +
                             std::to_string(least_stack));
  }
  return options;
}

}  // namespace threadvitals::pool
