#pragma once

#include <span>
#include <string>

#include "observer/model/dump.hpp"
#include "observer/render/text_page.hpp"

namespace threadvitals::render {

/// "orders-1 (4101), orders-2 (4102)", cut short after a screenful.
std::string thread_list(const model::Snapshot& snapshot, std::span<const int> ids);

/// Threads with identical stacks together: those in a finding first, then the rarest.
void write_threads(TextPage& page, const model::Dump& dump);

/// Identical stacks added up over several dumps, the most frequent first.
void write_profile(TextPage& page, std::span<const model::Dump> dumps);

/// The modules that have a frame with no name, with the build ids that find their debug files.
void write_unnamed_modules(TextPage& page, const model::Snapshot& snapshot);

}  // namespace threadvitals::render
