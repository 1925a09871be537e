#include "core/options/parameter_value.hpp"

#include <charconv>
#include <string_view>
#include <utility>

#include "core/options/parameter_text.hpp"
#include "core/options/validation.hpp"
#include "ledger/layout.hpp"

namespace threadvitals::pool {
namespace {

constexpr auto largest_count = static_cast<std::int64_t>(most_threads);

std::optional<std::int64_t> integer_parameter(const detail::Parameters& parameters, const std::string& key,
                                              std::int64_t least, std::int64_t most) {
  if (!parameters.contains(key)) return std::nullopt;
  const std::string& text = parameters.at(key).value;
  std::int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end || value < least || value > most) {
    refuse_parameter(parameters, key,
                     "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return value;
}

}  // namespace

void refuse_parameter(const detail::Parameters& parameters, const std::string& key,
                      const std::string& wanted) {
  const detail::Parameter& parameter = parameters.at(key);
  refuse_line(parameter.line, key + '=' + parameter.value, "must be " + wanted);
}

std::optional<DubboKind> kind_parameter(const detail::Parameters& parameters) {
  if (!parameters.contains("threadpool")) return std::nullopt;
  const std::string kind = lowercase(parameters.at("threadpool").value);
  if (kind == "fixed") return DubboKind::fixed;
  if (kind == "cached") return DubboKind::cached;
  if (kind == "limited") return DubboKind::limited;
  if (kind == "eager") return DubboKind::eager;
  refuse_parameter(parameters, "threadpool", "fixed, cached, limited or eager");
}

std::optional<std::string> name_parameter(const detail::Parameters& parameters) {
  if (!parameters.contains("threadname")) return std::nullopt;
  const std::string& name = parameters.at("threadname").value;
  if (name.empty() || name.size() > ledger::max_name_bytes) {
    refuse_parameter(parameters, "threadname", "1 to " + std::to_string(ledger::max_name_bytes) + " bytes");
  }
  return name;
}

std::optional<std::size_t> threads_parameter(const detail::Parameters& parameters) {
  return integer_parameter(parameters, "threads", 1, largest_count);
}

std::optional<std::size_t> core_parameter(const detail::Parameters& parameters) {
  return integer_parameter(parameters, "corethreads", 0, largest_count);
}

std::optional<std::size_t> queues_parameter(const detail::Parameters& parameters) {
  const auto queues = integer_parameter(parameters, "queues", -largest_count - 1, largest_count);
  if (!queues) return std::nullopt;
  return *queues < 0 ? unbounded : static_cast<std::size_t>(*queues);
}

std::optional<std::chrono::nanoseconds> alive_parameter(const detail::Parameters& parameters) {
  if (!parameters.contains("alive")) return std::nullopt;
  if (const auto duration = duration_in(parameters.at("alive").value)) return duration;
  constexpr std::int64_t longest_ms = std::chrono::nanoseconds::max().count() / 1'000'000;
  return std::chrono::milliseconds(integer_parameter(parameters, "alive", 0, longest_ms).value_or(0));
}

std::optional<std::chrono::nanoseconds> duration_parameter(const detail::Parameters& parameters,
                                                           const std::string& key) {
  if (!parameters.contains(key)) return std::nullopt;
  if (const auto duration = duration_in(parameters.at(key).value)) return duration;
  refuse_parameter(parameters, key, "a time with its unit, such as 500ms, 1.5s or 1h30m");
}

}  // namespace threadvitals::pool
