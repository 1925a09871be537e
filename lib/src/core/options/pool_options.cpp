#include <threadvitals/pool_options.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <utility>

#include <threadvitals/detail/parameters.hpp>

#include "core/options/parameter_text.hpp"
#include "core/options/validation.hpp"
#include "ledger/layout.hpp"

namespace threadvitals {
namespace {

/// The key must be among the parameters.
[[noreturn]] void refuse_parameter(const detail::Parameters& parameters, const std::string& key,
                                   const std::string& wanted) {
  const detail::Parameter& parameter = parameters.at(key);
  pool::refuse_line(parameter.line, key + '=' + parameter.value, "must be " + wanted);
}

std::string text_parameter(const detail::Parameters& parameters, const std::string& key,
                           const std::string& fallback) {
  const auto found = parameters.find(key);
  return found != parameters.end() ? found->second.value : fallback;
}

std::int64_t integer_parameter(const detail::Parameters& parameters, const std::string& key,
                               std::int64_t fallback, std::int64_t least, std::int64_t most) {
  const std::string text = text_parameter(parameters, key, std::to_string(fallback));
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

PoolOptions PoolOptions::fixed(std::string name, std::size_t threads, std::size_t queue) {
  return cached(std::move(name), threads, threads, queue);
}

PoolOptions PoolOptions::cached(std::string name, std::size_t core, std::size_t max, std::size_t queue) {
  return {.name = std::move(name), .core_threads = core, .max_threads = max, .queue_capacity = queue};
}

PoolOptions PoolOptions::limited(std::string name, std::size_t core, std::size_t max, std::size_t queue) {
  PoolOptions options = cached(std::move(name), core, max, queue);
  options.keep_alive = std::chrono::nanoseconds::max();
  return options;
}

PoolOptions PoolOptions::eager(std::string name, std::size_t core, std::size_t max, std::size_t queue) {
  PoolOptions options = cached(std::move(name), core, max, std::max<std::size_t>(queue, 1));
  options.growth = Growth::threads_first;
  return options;
}

PoolOptions PoolOptions::parse(std::string_view text) {
  const detail::Parameters parameters = detail::read_parameters(
      text, {"threadpool", "threadname", "corethreads", "threads", "queues", "alive"});
  constexpr auto most = static_cast<std::int64_t>(pool::most_threads);
  constexpr std::int64_t longest_ms = std::chrono::nanoseconds::max().count() / 1'000'000;

  const std::string kind = pool::lower_case(text_parameter(parameters, "threadpool", "fixed"));
  const bool shrinks = kind == "cached" || kind == "eager";
  if (!shrinks && kind != "fixed" && kind != "limited") {
    refuse_parameter(parameters, "threadpool", "fixed, cached, limited or eager");
  }
  std::string name = text_parameter(parameters, "threadname", PoolOptions().name);
  if (name.empty() || name.size() > ledger::max_name_bytes) {
    refuse_parameter(parameters, "threadname", "1 to " + std::to_string(ledger::max_name_bytes) + " bytes");
  }
  const std::int64_t threads = integer_parameter(parameters, "threads", shrinks ? most : 200, 1, most);
  const std::int64_t core = integer_parameter(parameters, "corethreads", 0, 0, most);
  const std::int64_t queues = integer_parameter(parameters, "queues", 0, -most - 1, most);
  const std::int64_t alive = integer_parameter(parameters, "alive", 60'000, 0, longest_ms);
  const std::size_t queue = queues < 0 ? unbounded : queues;

  if (kind == "fixed") return fixed(std::move(name), threads, queue);
  if (core > threads) {
    refuse_parameter(parameters, "corethreads", "at most threads=" + std::to_string(threads));
  }
  if (kind == "limited") return limited(std::move(name), core, threads, queue);
  PoolOptions options = (kind == "eager" ? eager : cached)(std::move(name), core, threads, queue);
  options.keep_alive = std::chrono::milliseconds(alive);
  return options;
}

}  // namespace threadvitals
