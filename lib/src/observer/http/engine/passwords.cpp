#include "observer/http/engine/passwords.hpp"

#include <crypt.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <memory>
#include <stdexcept>

#include "observer/base/fields.hpp"
#include "plain_text.hpp"

namespace threadvitals::http {

std::optional<Credentials> parse_credentials(std::string_view header) {
  if (lowercase(base::take_word(header)) != "basic") return std::nullopt;
  const std::string_view encoded = trimmed(header);
  std::string decoded(encoded.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(decoded.data()),
                                   reinterpret_cast<const unsigned char*>(encoded.data()),
                                   static_cast<int>(encoded.size()));
  if (size < 0) return std::nullopt;
  decoded.resize(decoded.find_last_not_of('\0') + 1);  // Padding decodes as zeros.
  const auto colon = decoded.find(':');
  if (colon == std::string::npos || decoded.find('\0') != std::string::npos) return std::nullopt;
  return Credentials{decoded.substr(0, colon), decoded.substr(colon + 1)};
}

bool is_bcrypt_hash(std::string_view text) {
  // "$2y$10$", then 53 characters of salt and hash.
  if (text.size() != 60 || text[6] != '$') return false;
  const int cost = base::to_number<int>(text.substr(4, 2)).value_or(0);
  return (text.starts_with("$2a$") || text.starts_with("$2b$") || text.starts_with("$2y$")) && cost >= 4 &&
         cost <= 31;
}

Passwords::Digest Passwords::digest_of(const std::string& password) {
  Digest digest{};
  if (EVP_Digest(password.data(), password.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL has no SHA-256");
  }
  return digest;
}

bool Passwords::verify(const Credentials& credentials) const {
  if (remembered(credentials)) return true;
  // An unknown user takes as long as a known one, so that timing does not list the users.
  const auto user = hashes_.find(credentials.user);
  const std::string& hash = (user == hashes_.end() ? hashes_.begin() : user)->second;
  const auto scratch = std::make_unique<crypt_data>();
  const char* computed =
      ::crypt_rn(credentials.password.c_str(), hash.c_str(), scratch.get(), sizeof *scratch);
  if (computed == nullptr || CRYPTO_memcmp(computed, hash.data(), hash.size()) != 0 ||
      user == hashes_.end()) {
    return false;
  }
  const Digest digest = digest_of(credentials.password);
  const std::lock_guard lock(mutex_);
  accepted_[credentials.user] = digest;
  return true;
}

bool Passwords::remembered(const Credentials& credentials) const {
  const Digest digest = digest_of(credentials.password);
  const std::lock_guard lock(mutex_);
  const auto known = accepted_.find(credentials.user);
  return known != accepted_.end() && CRYPTO_memcmp(known->second.data(), digest.data(), digest.size()) == 0;
}

}  // namespace threadvitals::http
