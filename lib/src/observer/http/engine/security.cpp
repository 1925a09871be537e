#include "observer/http/engine/security.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace threadvitals::http {
namespace {

std::string version_of(const std::filesystem::path& file) {
  struct stat status {};
  ::stat(file.c_str(), &status);
  return std::to_string(status.st_ino) + ' ' + std::to_string(status.st_size) + ' ' +
         std::to_string(status.st_ctim.tv_sec) + '.' + std::to_string(status.st_ctim.tv_nsec);
}

}  // namespace

Security::Security(const WebConfig& config) : passwords(config.users), headers(config.headers) {
  // OpenSSL would otherwise free its tables at exit, under a thread of ours that is using them.
  if (config.tls || !config.users.empty()) OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  if (!config.tls) return;
  tls.emplace(*config.tls);
  requires_certificate = config.tls->client_certificates == ClientCertificates::required;
}

SecuritySource::SecuritySource(const std::string& file, std::function<void(const std::string&)> warn)
    : warn_(std::move(warn)) {
  if (file.empty()) {
    security_ = std::make_shared<Security>(WebConfig{});
    return;
  }
  file_ = std::filesystem::absolute(file);
  security_ = load();
  if (warn_ && !security_->tls && security_->passwords.empty()) {
    warn_("the web configuration " + file_.string() + " sets up neither TLS nor passwords.");
  }
}

std::shared_ptr<const Security> SecuritySource::current() {
  const auto unchanged = [](const auto& file) { return version_of(file.first) == file.second; };
  if (std::all_of(versions_.begin(), versions_.end(), unchanged)) return security_;
  try {
    security_ = load();
  } catch (const std::exception& error) {
    if (warn_) warn_(std::string(error.what()) + " The earlier configuration stays in force.");
  }
  return security_;
}

std::shared_ptr<const Security> SecuritySource::load() {
  try {
    versions_.clear();
    const auto notice = [this](const std::filesystem::path& file) { versions_[file] = version_of(file); };
    auto next = std::make_shared<const Security>(read_web_config(file_, notice));
    if (security_ && (next->tls.has_value() != security_->tls.has_value() ||
                      (security_->requires_certificate && !next->requires_certificate) ||
                      (!security_->passwords.empty() && next->passwords.empty()))) {
      throw std::runtime_error(
          "it takes a restart to switch TLS, or to stop asking for passwords or certificates");
    }
    return next;
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot use the web configuration " + file_.string() + ": " + error.what() +
                             '.');
  }
}

}  // namespace threadvitals::http
