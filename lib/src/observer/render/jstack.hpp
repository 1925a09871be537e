#pragma once

#include <string>

#include "observer/base/json_writer.hpp"
#include "observer/model/dump.hpp"

namespace threadvitals::render {

/// As the JDK's jstack writes it, for the analyzers that read that. A sink gets the text thread by thread,
/// and only the rest is returned.
std::string jstack(const model::Dump& dump, const base::TextSink& sink = {});

}  // namespace threadvitals::render
