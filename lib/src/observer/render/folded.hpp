#pragma once

#include <span>
#include <string>

#include "observer/model/dump.hpp"
#include "observer/model/history.hpp"

namespace threadvitals::render {

/// For flame graph tools: a line for each distinct stack, outermost frame first, and how often it was seen.
/// The root of a stack is its thread's group.
std::string folded(std::span<const model::Dump> dumps);

/// The same, where a stack counts once for each sample of the history that it lasted.
std::string folded(const model::History& history);

}  // namespace threadvitals::render
