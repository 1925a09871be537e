#pragma once

#include <string>
#include <vector>

#include "model/snapshot.hpp"

namespace threadvitals::snapshot {

/// Names the frames of a saved snapshot afresh, from the files on this machine that have its modules'
/// build ids. With `lines`, adds files, lines and inlined frames. What cannot be improved is kept.
void rename_frames(model::Snapshot& snapshot, const std::vector<std::string>& debug_directories, bool lines);

}  // namespace threadvitals::snapshot
