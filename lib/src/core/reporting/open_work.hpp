// What `drain` waits for. Any thread may call these.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace threadvitals::pool {

struct OpenWork {
  std::string pool;
  /// Changes with each task that comes, so two equal readings with no work show that there was none between.
  std::uint64_t accepted = 0;
  std::uint64_t running = 0;
  std::uint64_t queued = 0;
  std::uint64_t delayed = 0;

  bool operator==(const OpenWork&) const = default;
};

/// `drain` calls `step`, again and again, for as long as `owner` lives.
void add_to_drain(std::weak_ptr<void> owner, std::function<OpenWork()> step);

template <class Source>
void add_to_drain(const std::shared_ptr<Source>& source) {
  add_to_drain(source, [own = source.get()] { return own->drain_step(); });
}

}  // namespace threadvitals::pool
