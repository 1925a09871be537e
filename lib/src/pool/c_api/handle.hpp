#pragma once

#include <threadvitals/threadvitals.h>
#include <threadvitals/detail/probe_link.hpp>
#include <threadvitals/pool_probe.hpp>

struct threadvitals_probe : threadvitals::PoolProbe {
  using PoolProbe::PoolProbe;

  /// Out of date in a forked child.
  const threadvitals::detail::ProbeLink first_link{*this};
};
