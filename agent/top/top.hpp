#pragma once

#include <chrono>
#include <vector>

#include "observer/watch/observer_options.hpp"
#include "top/survey.hpp"

namespace threadvitals::agent {

struct TopOptions {
  SurveyOptions survey;
  std::vector<watch::GroupRule> group_rules;
  std::chrono::milliseconds interval = std::chrono::seconds(2);
  bool once = false;
};

/// `threadvitals top`. Returns the exit status.
int top(const TopOptions& options);

}  // namespace threadvitals::agent
