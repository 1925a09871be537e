#pragma once

namespace crowd {

/// Starts a thread that computes for good, and times its own pauses.
void start_spinner();

/// How long signal handlers and tracers have held that thread up since the last call.
double take_paused_seconds();

}  // namespace crowd
