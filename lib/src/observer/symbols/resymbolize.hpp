#pragma once

#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::symbols {

/// Names the frames of a saved snapshot afresh, from the files on this machine that have its modules'
/// build ids. With `lines`, adds files, lines and inlined frames. What cannot be improved is kept.
void resymbolize(model::Snapshot& snapshot, const std::vector<std::string>& debug_directories, bool lines);

}  // namespace threadvitals::symbols
