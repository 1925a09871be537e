// Reads the value of one parameter. Each of these throws std::invalid_argument that names the line.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <threadvitals/detail/parameters.hpp>

namespace threadvitals::pool {

/// Dubbo's `threadpool`.
enum class DubboKind { fixed, cached, limited, eager };

/// The key must be among the parameters.
[[noreturn]] void refuse_parameter(const detail::Parameters& parameters, const std::string& key,
                                   const std::string& wanted);

// These return nothing if the key is absent.

std::optional<DubboKind> kind_parameter(const detail::Parameters& parameters);
std::optional<std::string> name_parameter(const detail::Parameters& parameters);
std::optional<std::size_t> threads_parameter(const detail::Parameters& parameters);
std::optional<std::size_t> core_parameter(const detail::Parameters& parameters);
std::optional<std::size_t> queues_parameter(const detail::Parameters& parameters);

/// Milliseconds, as in Dubbo, unless it has a unit.
std::optional<std::chrono::nanoseconds> alive_parameter(const detail::Parameters& parameters);

/// Such as `30s` or `1.5m`. Only 0 needs no unit.
std::optional<std::chrono::nanoseconds> duration_parameter(const detail::Parameters& parameters,
                                                           const std::string& key);

}  // namespace threadvitals::pool
