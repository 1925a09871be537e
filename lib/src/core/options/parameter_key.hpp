// Which parameter a key stands for, however it is spelled, and which pool it is about.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace threadvitals::pool {

struct ParameterKey {
  /// One of the wanted keys.
  std::string_view name;
  /// Tells the pools of one file apart. Empty for a bare key and for `dubbo.protocol`.
  std::string pool;
  /// Set for `dubbo.provider` and the like, whose value counts only where the pool has none of its own.
  bool is_default = false;

  bool is_for_same_pool(const ParameterKey& other) const;
};

/// Returns nothing unless the key is one of `wanted`, bare or with one of Dubbo's prefixes. Case, hyphens and
/// underscores make no difference. `section` is the path of the YAML or INI section that the key is in, with
/// dots.
std::optional<ParameterKey> find_key(std::string_view section, std::string_view key,
                                     std::span<const std::string_view> wanted);

}  // namespace threadvitals::pool
