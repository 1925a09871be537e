#pragma once

#include <cstdint>
#include <optional>

#include "ledger/tags.hpp"
#include "observer/waits/scene.hpp"

namespace threadvitals::waits {

/// Nothing unless there is a live tag of this kind at the address.
template <class Tag>
std::optional<Tag> read_tag(const source::Memory& memory, std::uint64_t address) {
  const auto tag = memory.read_value<Tag>(address);
  return tag && tag->check.bits == ledger::check_word<Tag>(address) ? tag : std::nullopt;
}

struct TaggedPool {
  /// One of the scene's; null if the tag leads to none of them.
  const model::Pool* pool = nullptr;
  /// The scene's pools were read before its stacks. This is true if the pool has since ended no task, and
  /// has the same number of threads and the same limit, so that its busy workers are still all that it has.
  bool unchanged = false;
};

/// Follows the address of a `ledger::PoolTag`.
TaggedPool read_tagged_pool(const Scene& scene, std::uint64_t address);

}  // namespace threadvitals::waits
