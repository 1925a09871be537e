// Profiles for `go tool pprof`, Pyroscope and Parca: gzipped profile.proto.
#pragma once

#include <span>
#include <string>

#include "observer/model/history.hpp"
#include "observer/render/format.hpp"

namespace threadvitals::render {

/// Wall time by stack, with fgprof's sample types. The only labels are `pool` and `state`, since Pyroscope
/// makes a series of each set of them.
std::string pprof(const model::History& history);

/// The same from dumps. If no process has more than one, no time is known, and threads are only counted.
std::string pprof(std::span<const Samples> processes);

/// Waiting for locks by the holder's stack, with the sample types of Go's mutex profile.
std::string pprof(const model::Contention& contention);

}  // namespace threadvitals::render
