#pragma once

#include <chrono>

#include "top/reading.hpp"

namespace threadvitals::agent {

struct TopOptions {
  Selection selection;
  watch::ObserverOptions observer;
  std::chrono::milliseconds interval = std::chrono::seconds(2);
  bool once = false;
};

/// `threadvitals top`. Returns the exit status.
int top(const TopOptions& options);

}  // namespace threadvitals::agent
