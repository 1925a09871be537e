#pragma once

#include <string>

#include "support/http_client.hpp"

namespace threadvitals::test {

/// The value of the first series of `threadvitals_<name>` whose labels hold each of `labels`, or -1.
inline double value_in(const std::string& metrics, const std::string& name,
                       const std::vector<std::string>& labels = {}) {
  const std::string start = "\nthreadvitals_" + name + '{';
  for (auto at = metrics.find(start); at != std::string::npos; at = metrics.find(start, at + 1)) {
    const std::string line = metrics.substr(at, metrics.find('\n', at + 1) - at);
    bool matches = true;
    for (const std::string& label : labels) matches = matches && line.find(label) != std::string::npos;
    if (matches) return std::stod(line.substr(line.rfind(' ')));
  }
  return -1;
}

/// What `promtool check metrics` finds wrong with a scrape.
inline std::string promtool_complaints_about(const std::string& metrics) {
  Child promtool({THREADVITALS_SOURCE_DIR "/build/servers/bin/promtool", "check", "metrics"});
  promtool.write_line(metrics);
  const Outcome outcome = promtool.finish();
  return outcome.status == 0 ? outcome.out + outcome.err : "failed (see scripts/unpack): " + outcome.err;
}

/// The same for a server's /metrics.
inline std::string promtool_complaints(const std::string& url) {
  return promtool_complaints_about(fetch(url + "/metrics").body);
}

}  // namespace threadvitals::test
