// Lets the agent read this process's stacks where the kernel's Yama module would refuse.
//
//   int main() {
//     tv::allow_agent();
//
// THREADVITALS_ALLOW_AGENT=1 in the environment does the same when the library is loaded.
#pragma once

#include <threadvitals/detail/export.h>

namespace threadvitals {

/// Allows any process of the same user to trace this one, as is the rule without Yama. Children forked
/// later allow it too. Does nothing where Yama is off, or set to 2 or 3. Any thread may call this.
THREADVITALS_EXPORT void allow_agent() noexcept;

}  // namespace threadvitals
