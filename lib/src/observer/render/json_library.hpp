// nlohmann/json, made safe to use in a host that is out of memory. Include this, never the library itself.
#pragma once

// Its invariants do not hold for a value whose making has thrown, which is then only destroyed.
#define JSON_ASSERT(condition) static_cast<void>(0)
#include <nlohmann/json.hpp>

/// The library's own version allocates, to spare the stack, and so calls std::terminate if that fails.
/// Our documents are shallow, and the reader refuses deep ones.
template <>
inline void nlohmann::ordered_json::json_value::destroy(value_t type) {
  if (type == value_t::object) delete object;
  if (type == value_t::array) delete array;
  if (type == value_t::string) delete string;
  if (type == value_t::binary) delete binary;
}
