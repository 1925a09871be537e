// Any text as a pool's URL.

#include <stdexcept>

#include <threadvitals/pool_options.hpp>

#include "core/options/validation.hpp"
#include "fuzz/harness.hpp"

namespace threadvitals::fuzz {

void pool_url(std::string_view input) {
  PoolOptions options;
  try {
    options = PoolOptions::parse(input);
  } catch (const std::invalid_argument& error) {
    const std::string_view message = error.what();
    require(message.starts_with("threadvitals: line "), "a refusal names the line");
    require(!has_control_character(message), "a refusal can be printed");
    return;
  }
  // It throws, which is a finding, unless a pool can be made from what was accepted.
  pool::validated(options);
}

}  // namespace threadvitals::fuzz
