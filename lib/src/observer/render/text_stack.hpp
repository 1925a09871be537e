#pragma once

#include <span>

#include "observer/model/dump.hpp"
#include "observer/render/text_page.hpp"

namespace threadvitals::render {

/// A thread's frames. Folded, they are the application's and the calls that it made into a runtime; each
/// keeps its number.
void write_stack(TextPage& page, const model::Snapshot& snapshot, const model::Thread& thread);

/// The modules that have a frame with no name, with the build ids that find their debug files.
void write_unnamed_modules(TextPage& page, std::span<const model::Dump* const> dumps);

}  // namespace threadvitals::render
