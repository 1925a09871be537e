#include "core/options/parameter_key.hpp"

#include <algorithm>

#include "core/options/parameter_text.hpp"

namespace threadvitals::pool {
namespace {

constexpr std::string_view consumer_pool = "consumer";

/// `Dubbo.Protocol.core-threads` and `DUBBO_PROTOCOL_CORETHREADS` both become `dubbo.protocol.corethreads`.
std::string normal_form(std::string_view key) {
  std::string normal = lowercase(key);
  if (normal.starts_with("dubbo_")) std::replace(normal.begin(), normal.end(), '_', '.');
  std::erase_if(normal, [](char c) { return c == '-' || c == '_' || c == ' '; });
  return normal;
}

/// If the path ends in the name, whatever dots either has, returns what comes before it, with its dot.
std::optional<std::string_view> prefix_before(std::string_view path, std::string_view name) {
  for (; !name.empty(); name.remove_suffix(1)) {
    if (name.back() == '.') continue;
    if (path.ends_with('.')) path.remove_suffix(1);
    if (!path.ends_with(name.back())) return std::nullopt;
    path.remove_suffix(1);
  }
  return path.empty() || path.ends_with('.') ? std::optional(path) : std::nullopt;
}

/// Returns nothing unless Dubbo takes a pool's parameters under this prefix.
std::optional<ParameterKey> with_dubbo_prefix(std::string_view prefix, std::string_view name) {
  const auto skip = [&](std::string_view part) {
    if (!prefix.starts_with(part)) return false;
    prefix.remove_prefix(part.size());
    return true;
  };
  if (prefix.empty()) return ParameterKey{name};
  if (prefix == "default.") return ParameterKey{name, {}, true};
  skip("spring.");
  if (!skip("dubbo.")) return std::nullopt;
  if (prefix.ends_with(".parameters.")) prefix.remove_suffix(std::string_view("parameters.").size());
  if (prefix.empty() || prefix == "protocol.") return ParameterKey{name};
  if (prefix == "provider." || prefix == "application.") return ParameterKey{name, {}, true};
  if (prefix == "consumer.") return ParameterKey{name, std::string(consumer_pool)};
  // One of several protocols or providers, by its id. `io.threads` is Dubbo's `iothreads`.
  const bool is_provider = skip("providers.");
  const bool has_id = is_provider || skip("protocols.") || skip("protocol.");
  if (!has_id || prefix.find('.') + 1 != prefix.size() || prefix == "io.") return std::nullopt;
  return ParameterKey{name, std::string(prefix)};
}

}  // namespace

bool ParameterKey::is_for_same_pool(const ParameterKey& other) const {
  return pool == other.pool || (is_default && other.pool != consumer_pool) ||
         (other.is_default && pool != consumer_pool);
}

std::optional<ParameterKey> find_key(std::string_view section, std::string_view key,
                                     std::span<const std::string_view> wanted) {
  const std::string outer = section.empty() ? std::string() : normal_form(section) + '.';
  const std::string path = outer + normal_form(key);
  for (const std::string_view name : wanted) {
    const std::optional<std::string_view> prefix = prefix_before(path, name);
    if (!prefix) continue;
    if (auto found = with_dubbo_prefix(*prefix, name)) return found;
    // A section of the application's own may have any name. Dubbo's other sections are about other things.
    if (outer.empty() || outer.starts_with("dubbo.")) continue;
    if (auto found = with_dubbo_prefix(prefix->substr(std::min(outer.size(), prefix->size())), name)) {
      if (prefix->size() <= outer.size()) found->pool = *prefix;
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace threadvitals::pool
