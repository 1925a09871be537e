#pragma once

#include <span>
#include <string>

#include "observer/model/dump.hpp"

namespace threadvitals::render {

/// For flame graph tools: a line for each distinct stack, outermost frame first, and how often it was seen.
/// The root of a stack is its thread's group.
std::string folded(std::span<const model::Dump> dumps);

}  // namespace threadvitals::render
