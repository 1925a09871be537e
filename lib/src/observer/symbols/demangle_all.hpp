#pragma once

#include <span>
#include <string>

namespace threadvitals::symbols {

/// Demangles and cuts each of `names` in place, in bounded time and memory whatever they hold.
/// The few that might be costly go to the helper process, and stay mangled if that fails.
void demangle_all(std::span<std::string* const> names);

}  // namespace threadvitals::symbols
