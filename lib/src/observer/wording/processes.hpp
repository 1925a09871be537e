// Several processes in words.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "observer/diagnose/combined.hpp"

namespace threadvitals::wording {

/// `nginx (pid 812, "nginx: worker process")`, or `4 processes ("nginx: worker process"; pids 812, 813, …)`.
std::string processes_text(std::span<const model::Dump* const> dumps);

/// At most eight lines, most telling first, with the idle in the last.
std::vector<std::string> summary_lines(const diagnose::Combined& combined);

/// "No findings in 31 services: cron, nginx, and 29 more."
std::string without_findings_text(const std::set<std::string>& services);

}  // namespace threadvitals::wording
