#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "sidecar.hpp"

namespace threadvitals::agent {

/// `threadvitals run`: starts the command and serves for it until it ends. Returns its exit status, or
/// 128 plus the signal that killed it. Past `timeout`, unless that is 0, it dumps and ends the command.
///
/// The command shares the agent's process group and terminal, so that keys, pipelines and job control
/// work as if it had been started alone. If the agent is killed, the command runs on.
int run(const SidecarOptions& options, const std::vector<std::string>& command,
        std::chrono::milliseconds timeout);

}  // namespace threadvitals::agent
