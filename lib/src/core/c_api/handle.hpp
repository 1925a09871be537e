#pragma once

#include <threadvitals/threadvitals.h>
#include <threadvitals/pool_probe.hpp>

#include "core/probe/probe_state.hpp"

struct threadvitals_probe : threadvitals::PoolProbe {
  using PoolProbe::PoolProbe;

  /// The calling thread's state in this probe; null if memory is short.
  threadvitals::pool::ProbeThread* thread() noexcept { return state_->thread(); }
};
