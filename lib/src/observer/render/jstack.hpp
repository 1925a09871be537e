#pragma once

#include <string>

#include "observer/model/dump.hpp"

namespace threadvitals::render {

/// As the JDK's jstack writes it, for the analyzers that read that.
std::string jstack(const model::Dump& dump);

}  // namespace threadvitals::render
