#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "observer/http/engine/passwords.hpp"
#include "observer/http/engine/tls.hpp"
#include "observer/http/engine/web_config.hpp"

namespace threadvitals::http {

/// One version of the web configuration, ready for use.
struct Security {
  explicit Security(const WebConfig& config);

  std::optional<TlsContext> tls;
  bool requires_certificate = false;
  Passwords passwords;
  Headers headers;
};

/// Follows the web configuration and the certificates that it names as they are edited or renewed.
/// For one thread at a time.
class SecuritySource {
 public:
  /// No file means no TLS and no passwords. Throws std::runtime_error, naming the file and the cause.
  SecuritySource(const std::string& file, std::function<void(const std::string&)> warn);

  /// A change that is invalid, or that would turn a protection off, is warned of and not taken:
  /// a file caught half written must not open the server.
  std::shared_ptr<const Security> current();

 private:
  std::shared_ptr<const Security> load();

  std::filesystem::path file_;
  std::function<void(const std::string&)> warn_;
  /// Each file of the last attempt, as it was just before it was read.
  std::map<std::filesystem::path, std::string> versions_;
  std::shared_ptr<const Security> security_;
};

}  // namespace threadvitals::http
