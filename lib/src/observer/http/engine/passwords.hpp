#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace threadvitals::http {

struct Credentials {
  std::string user;
  std::string password;
};

/// From an Authorization header of the Basic kind.
std::optional<Credentials> parse_credentials(std::string_view header);

bool is_bcrypt_hash(std::string_view text);

/// The users who may log in. Any thread may call any member.
class Passwords {
 public:
  explicit Passwords(std::map<std::string, std::string> hashes) : hashes_(std::move(hashes)) {}

  bool empty() const { return hashes_.empty(); }

  /// Slow by design: a tenth of a second at the usual cost. Needs at least one user.
  bool verify(const Credentials& credentials) const;

  /// Quick: whether `verify` has accepted these.
  bool remembered(const Credentials& credentials) const;

 private:
  using Digest = std::array<unsigned char, 32>;
  static Digest digest_of(const std::string& password);

  std::map<std::string, std::string> hashes_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Digest> accepted_;
};

}  // namespace threadvitals::http
