// The Trace Event JSON that Perfetto and chrome://tracing open.
//
// Each thread has a track. Its top row says what the thread does or waits for, and the application's frames
// hang below that, outermost first. Times are microseconds since 1970, to line up with logs.
// With a sink, the text goes there piece by piece, and none is returned.
#pragma once

#include <span>
#include <string>

#include "observer/base/json_writer.hpp"
#include "observer/model/history.hpp"
#include "observer/render/format.hpp"

namespace threadvitals::render {

/// Pools are counters, and episodes lie on the process's own track.
std::string trace(const model::History& history, const base::TextSink& sink = {});

/// What a dump shows lasts until the next. If a process has only one, each wait reaches back to its start.
std::string trace(std::span<const Samples> processes, const base::TextSink& sink = {});

}  // namespace threadvitals::render
