// The web configuration file of Prometheus's exporter toolkit.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "observer/http/message.hpp"

namespace threadvitals::http {

/// A certificate or key, and how to name it in an error.
struct Pem {
  std::string text;
  std::string origin;
};

enum class ClientCertificates { none, optional, required };

struct TlsConfig {
  Pem certificate;
  Pem key;
  Pem client_authority;
  ClientCertificates client_certificates = ClientCertificates::none;
  std::vector<std::string> client_allowed_sans;
  /// OpenSSL's numbers; 0 for the newest.
  int min_version = 0;
  int max_version = 0;
  std::vector<std::string> cipher_suites;
  std::vector<std::string> curves;
  bool prefer_server_ciphers = true;
};

struct WebConfig {
  std::optional<TlsConfig> tls;
  /// Each user's bcrypt hash.
  std::map<std::string, std::string> users;
  Headers headers;
};

/// Told of each file just before it is read.
using FileNotice = std::function<void(const std::filesystem::path&)>;

/// Throws std::runtime_error, naming the line and the key, for anything unknown or unsupported.
WebConfig read_web_config(const std::filesystem::path& file, const FileNotice& notice);

}  // namespace threadvitals::http
