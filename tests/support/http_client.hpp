#pragma once

#include <string>
#include <vector>

#include "support/child.hpp"

namespace threadvitals::test {

struct Reply {
  /// 0 if no response came; `body` then has curl's complaint.
  int status = 0;
  std::string headers;
  std::string body;
};

/// One request by curl, which the command `launcher` starts if there is one.
inline Reply fetch(const std::string& url, std::vector<std::string> options = {},
                   const std::vector<std::string>& launcher = {}) {
  options.insert(options.begin(), {"curl", "--disable", "--noproxy", "*", "--globoff", "--no-progress-meter",
                                   "--include", "--max-time", "100", url});
  options.insert(options.begin(), launcher.begin(), launcher.end());
  const Outcome outcome = run(options);
  const auto head_end = outcome.out.find("\r\n\r\n");
  if (outcome.status != 0 || head_end == std::string::npos) return {.body = outcome.err};
  return {std::stoi(outcome.out.substr(outcome.out.find(' '))), outcome.out.substr(0, head_end + 2),
          outcome.out.substr(head_end + 4)};
}

}  // namespace threadvitals::test
