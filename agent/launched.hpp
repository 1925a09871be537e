#pragma once

namespace threadvitals::agent {

/// If the tarball's launcher started this process, gives it back the name and the environment that it would
/// have had without one. Call it before any thread is started.
void undo_launcher();

}  // namespace threadvitals::agent
