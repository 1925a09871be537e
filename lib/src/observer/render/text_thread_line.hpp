#pragma once

#include "observer/model/snapshot.hpp"
#include "observer/render/text_page.hpp"

namespace threadvitals::render {

/// A thread's name, its task, what it waits for and for how long, and its share of a CPU.
void write_thread_line(TextPage& page, const model::Snapshot& snapshot, const model::Thread& thread);

}  // namespace threadvitals::render
