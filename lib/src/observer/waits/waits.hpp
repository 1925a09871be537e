#pragma once

#include <optional>
#include <string>
#include <vector>

#include "observer/waits/futex_wait.hpp"

namespace threadvitals::waits {

/// A wait whose evidence is good enough for a deadlock, should the waiter prove to have stood still.
struct Claim {
  const Scene* scene = nullptr;
  source::Sample* sample = nullptr;
  /// Nothing for a wait that is for no lock.
  std::optional<LockWait> lock;
};

struct Waits {
  std::vector<Claim> claims;
  /// What could not be told, for the dump's notes.
  std::vector<std::string> notes;
};

/// Gives each thread of the scene its state and its wait, with who or what it waits for where that is known.
/// No wait is `confirmed` yet: see confirmation.hpp.
Waits describe_waits(const Scene& scene);

/// What a call and the memory say of a wait, with no stack. It is cheap, and only good for choosing whose
/// stacks to take. Its `owner_namespace_id` may be set, but not its `owner_id`.
model::Wait apparent_wait(const source::Memory& memory, const source::SystemCall& call);

}  // namespace threadvitals::waits
