#pragma once

#include <threadvitals/threadvitals.h>
#include <threadvitals/pool_probe.hpp>

struct threadvitals_probe : threadvitals::PoolProbe {
  using PoolProbe::PoolProbe;
};
