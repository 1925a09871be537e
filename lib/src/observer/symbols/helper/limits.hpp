#pragma once

#include <cstddef>

namespace threadvitals::symbols::helper {

constexpr std::size_t max_memory_bytes = std::size_t{2} << 30;
constexpr std::size_t max_output_bytes = std::size_t{16} << 20;
/// A function and those inlined in it, at one address.
constexpr std::size_t max_chain_length = 128;

}  // namespace threadvitals::symbols::helper
