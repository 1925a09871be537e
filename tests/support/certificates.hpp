#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/child.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {

/// The password "secret" under bcrypt, at the lowest cost.
inline constexpr std::string_view hash_of_secret =
    "$2y$04$OG6XEPOU8JyZ17iER6S.5OdTtwlBEoi4uySPtekFxhVT2wWjrbjvu";

/// Writes NAME.key and the self-signed NAME.crt, for 127.0.0.1 and NAME.test.
inline void make_certificate(const std::filesystem::path& folder, const std::string& name) {
  const Outcome outcome =
      run({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
           "-subj", "/CN=" + name, "-addext", "subjectAltName=IP:127.0.0.1,DNS:" + name + ".test", "-keyout",
           folder / (name + ".key"), "-out", folder / (name + ".crt")});
  if (outcome.status != 0) throw std::runtime_error(outcome.err);
}

}  // namespace threadvitals::test
