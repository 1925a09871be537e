#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace threadvitals::notify {

/// One Alertmanager.
struct Receiver {
  /// Its address for the log, with no credentials.
  std::string shown_url;
  /// Posts one body, and returns why that failed, or nothing. It may be slow, and must own all that it uses.
  std::function<std::string(const std::string& json)> post;
};

struct NotifierOptions {
  /// Each gets every alert.
  std::vector<Receiver> receivers;
  std::map<std::string, std::string> labels;
};

}  // namespace threadvitals::notify
