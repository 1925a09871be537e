#include "observer/http/engine/web_config.hpp"

#include <fcntl.h>
#include <openssl/tls1.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <set>
#include <stdexcept>
#include <system_error>

#include "observer/base/descriptor.hpp"
#include "observer/http/engine/passwords.hpp"
#include "plain_text.hpp"

namespace threadvitals::http {
namespace {

std::string read_config_file(const std::filesystem::path& file, const FileNotice& notice) {
  constexpr std::size_t limit = std::size_t{1} << 20;
  notice(file);
  const base::Descriptor input(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 1; count != 0; text.append(buffer.data(), count)) {
    count = input ? TEMP_FAILURE_RETRY(::read(input.get(), buffer.data(), buffer.size())) : -1;
    if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + file.string());
    if (text.size() > limit) throw std::runtime_error(file.string() + " is larger than 1 MiB");
  }
  return text;
}

/// One key of the file, with its value.
struct Setting {
  std::string key;
  YAML::Node value;
  int line = 0;

  [[noreturn]] void refuse(const std::string& why) const {
    throw std::runtime_error("line " + std::to_string(line + 1) + ": " + key + ' ' + why);
  }

  std::string text() const {
    if (!value.IsScalar()) refuse("needs a single value");
    return value.Scalar();
  }

  bool flag() const {
    bool result = false;
    if (!YAML::convert<bool>::decode(value, result)) refuse("must be true or false");
    return result;
  }

  std::vector<std::string> list() const {
    if (!value.IsSequence() && !value.IsNull()) refuse("needs a list");
    std::vector<std::string> items;
    for (const YAML::Node& item : value) items.push_back(Setting{key, item, item.Mark().line}.text());
    return items;
  }

  std::vector<Setting> members() const {
    if (!value.IsMap() && !value.IsNull()) refuse("needs lines of the form \"key: value\"");
    std::vector<Setting> all;
    std::set<std::string> seen;
    for (const auto& member : value) {
      all.push_back({member.first.Scalar(), member.second, member.first.Mark().line});
      if (!seen.insert(all.back().key).second) all.back().refuse("is given twice");
    }
    return all;
  }

  template <class Value>
  const Value& look_up(const std::string& word, const std::map<std::string, Value>& choices) const {
    if (const auto found = choices.find(word); found != choices.end()) return found->second;
    std::string names;
    for (const auto& choice : choices) names += (names.empty() ? "" : ", ") + choice.first;
    refuse((word == key ? "is not a supported key here" : "cannot be \"" + word + '"') +
           ". Choose from: " + names);
  }

  template <class Value>
  Value one_of(const std::map<std::string, Value>& choices) const {
    return look_up(text(), choices);
  }

  void read_members(const std::map<std::string, std::function<void(const Setting&)>>& readers) const {
    for (const Setting& member : members()) member.look_up(member.key, readers)(member);
  }
};

int tls_version(const Setting& setting) {
  return setting.one_of<int>({{"TLS12", TLS1_2_VERSION}, {"TLS13", TLS1_3_VERSION}});
}

std::optional<TlsConfig> read_tls(const Setting& section, const std::filesystem::path& folder,
                                  const FileNotice& notice) {
  if (section.members().empty()) return std::nullopt;
  TlsConfig tls{.min_version = TLS1_2_VERSION};
  const auto pem = [&](Pem& into) {
    return [&, into = &into](const Setting& setting) {
      if (!into->origin.empty()) setting.refuse("is given both in place and as a file");
      const bool is_file = setting.key.ends_with("_file");
      *into = is_file
                  ? Pem{read_config_file(folder / setting.text(), notice), setting.key + ' ' + setting.text()}
                  : Pem{setting.text(), setting.key};
    };
  };
  section.read_members({
      {"cert", pem(tls.certificate)},
      {"cert_file", pem(tls.certificate)},
      {"key", pem(tls.key)},
      {"key_file", pem(tls.key)},
      {"client_ca", pem(tls.client_authority)},
      {"client_ca_file", pem(tls.client_authority)},
      {"client_auth_type",
       [&](const Setting& setting) {
         tls.client_certificates = setting.one_of<ClientCertificates>(
             {{"NoClientCert", ClientCertificates::none},
              {"VerifyClientCertIfGiven", ClientCertificates::optional},
              {"RequireAndVerifyClientCert", ClientCertificates::required}});
       }},
      {"client_allowed_sans", [&](const Setting& setting) { tls.client_allowed_sans = setting.list(); }},
      {"min_version", [&](const Setting& setting) { tls.min_version = tls_version(setting); }},
      {"max_version", [&](const Setting& setting) { tls.max_version = tls_version(setting); }},
      {"cipher_suites", [&](const Setting& setting) { tls.cipher_suites = setting.list(); }},
      {"curve_preferences", [&](const Setting& setting) { tls.curves = setting.list(); }},
      {"prefer_server_cipher_suites",
       [&](const Setting& setting) { tls.prefer_server_ciphers = setting.flag(); }},
  });

  if (tls.certificate.origin.empty() || tls.key.origin.empty())
    section.refuse("needs cert_file and key_file");
  if (tls.client_authority.origin.empty() != (tls.client_certificates == ClientCertificates::none)) {
    section.refuse("needs client_ca_file together with a client_auth_type that verifies certificates");
  }
  if (!tls.client_allowed_sans.empty() && tls.client_certificates != ClientCertificates::required) {
    section.refuse("needs client_auth_type RequireAndVerifyClientCert for client_allowed_sans");
  }
  if (tls.max_version != 0 && tls.max_version < tls.min_version)
    section.refuse("has max_version below min_version");
  return tls;
}

Headers read_headers(const Setting& section) {
  Headers headers;
  const auto add = [&](const Setting& setting) {
    const std::string value(trimmed(setting.value.IsNull() ? "" : setting.text()));
    if (value.find_first_of("\r\n") != std::string::npos) setting.refuse("must be one line");
    if (value.empty()) return;
    // Browsers pass over a value that they do not know, which would leave the page unprotected.
    if (setting.key == "X-Frame-Options")
      setting.look_up<bool>(lowercase(value), {{"deny", true}, {"sameorigin", true}});
    headers.emplace_back(setting.key, value);
  };
  section.read_members({{"Content-Security-Policy", add},
                        {"Strict-Transport-Security", add},
                        {"X-Content-Type-Options", add},
                        {"X-Frame-Options", add},
                        {"X-XSS-Protection", add}});
  return headers;
}

std::map<std::string, std::string> read_users(const Setting& section) {
  std::map<std::string, std::string> users;
  for (const Setting& user : section.members()) {
    if (user.key.find(':') != std::string::npos) user.refuse("cannot be a user's name, having a colon");
    users[user.key] = trimmed(user.text());
    if (!is_bcrypt_hash(users[user.key])) {
      user.refuse("needs a bcrypt hash, as from: htpasswd -nBC 10 \"\" | tr -d ':\\n'");
    }
  }
  return users;
}

std::vector<YAML::Node> parse_documents(std::string text) {
  // YAML ends a line at a lone carriage return, but yaml-cpp would take the rest for part of a comment.
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(text);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    return documents;
  } catch (const YAML::Exception& error) {
    throw std::runtime_error("line " + std::to_string(error.mark.line + 1) + " is not YAML (" + error.msg +
                             "). Check its quotes, and that it is indented with plain spaces");
  }
}

}  // namespace

WebConfig read_web_config(const std::filesystem::path& file, const FileNotice& notice) {
  const std::vector<YAML::Node> documents = parse_documents(read_config_file(file, notice));
  WebConfig config;
  if (documents.empty()) return config;
  if (documents.size() > 1)
    throw std::runtime_error("it holds several documents. Remove the \"---\" between them");

  Setting{"the file", documents.front(), documents.front().Mark().line}.read_members({
      {"tls_server_config",
       [&](const Setting& section) { config.tls = read_tls(section, file.parent_path(), notice); }},
      {"basic_auth_users", [&](const Setting& section) { config.users = read_users(section); }},
      {"http_server_config",
       [&](const Setting& section) {
         section.read_members({
             // Either way clients settle on HTTP/1.1.
             {"http2", [](const Setting& setting) { setting.flag(); }},
             {"headers", [&](const Setting& setting) { config.headers = read_headers(setting); }},
         });
       }},
  });
  return config;
}

}  // namespace threadvitals::http
