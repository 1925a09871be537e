#include <threadvitals/pool_options.hpp>

#include <algorithm>
#include <string>
#include <utility>

#include <threadvitals/detail/parameters.hpp>

#include "core/options/parameter_value.hpp"
#include "core/options/validation.hpp"

namespace threadvitals {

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
  using pool::DubboKind;
  const DubboKind kind = pool::kind_parameter(parameters).value_or(DubboKind::fixed);
  const bool shrinks = kind == DubboKind::cached || kind == DubboKind::eager;
  std::string name = pool::name_parameter(parameters).value_or(PoolOptions().name);
  const std::size_t threads =
      pool::threads_parameter(parameters).value_or(shrinks ? pool::most_threads : 200);
  const std::size_t core = pool::core_parameter(parameters).value_or(0);
  const std::size_t queue = pool::queues_parameter(parameters).value_or(0);
  const std::chrono::nanoseconds alive = pool::alive_parameter(parameters).value_or(std::chrono::minutes(1));

  if (kind == DubboKind::fixed) return fixed(std::move(name), threads, queue);
  if (core > threads) {
    pool::refuse_parameter(parameters, "corethreads", "at most threads=" + std::to_string(threads));
  }
  if (kind == DubboKind::limited) return limited(std::move(name), core, threads, queue);
  PoolOptions options = (kind == DubboKind::eager ? eager : cached)(std::move(name), core, threads, queue);
  options.keep_alive = alive;
  return options;
}

}  // namespace threadvitals
