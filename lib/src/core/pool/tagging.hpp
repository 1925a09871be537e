// Writes the tags of ledger/tags.hpp.
#pragma once

#include <unistd.h>

#include <cstdint>

#include <threadvitals/task.hpp>

#include "ledger/tags.hpp"

namespace threadvitals::pool {

inline std::uint64_t address_of(const void* object) { return reinterpret_cast<std::uintptr_t>(object); }

/// A tag that passes its check for as long as this object lives.
template <class Tag>
class LiveTag {
 public:
  explicit LiveTag(const Tag& fields) noexcept : tag_(fields) {
    tag_.check.set(ledger::check_word<Tag>(address()));
  }
  LiveTag(const LiveTag&) = delete;
  LiveTag& operator=(const LiveTag&) = delete;
  ~LiveTag() { tag_.check.set(0); }

  std::uint64_t address() const noexcept { return address_of(&tag_); }

 private:
  Tag tag_;
};

inline std::uint64_t this_thread_as_runner() noexcept { return ledger::runner_word(::getpid(), ::gettid()); }

// These do nothing for a task that has no future. The caller must be the task's only user.

inline void tag_as_accepted(Task& task, const LiveTag<ledger::PoolTag>& pool) noexcept {
  if (ledger::TaskTag* tag = task.tag()) tag->pool.set(pool.address());
}

inline void tag_as_removed(Task& task) noexcept {
  if (ledger::TaskTag* tag = task.tag()) tag->pool.set(0);
}

inline void tag_as_running(Task& task, std::uint64_t runner) noexcept {
  if (ledger::TaskTag* tag = task.tag()) tag->runner.set(runner);
}

}  // namespace threadvitals::pool
