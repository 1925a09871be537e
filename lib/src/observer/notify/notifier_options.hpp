#pragma once

#include <functional>
#include <map>
#include <string>

namespace threadvitals::notify {

struct NotifierOptions {
  /// Alertmanager's address for the log, with no credentials.
  std::string shown_url;
  /// Posts one body, and returns why that failed; empty if it did not. It may be slow, and must own all that
  /// it uses. If it is unset, nobody is notified.
  std::function<std::string(const std::string& json)> post;
  std::map<std::string, std::string> labels;
};

}  // namespace threadvitals::notify
