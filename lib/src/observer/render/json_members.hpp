// What the readers of dumps and of histories share. Each throws std::runtime_error, naming the member.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "observer/model/history.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/json_library.hpp"

namespace threadvitals::render {

using Parsed = nlohmann::ordered_json;

[[noreturn]] inline void refuse_member(const char* key, const std::string& problem) {
  throw std::runtime_error(std::string("its \"") + key + "\" " + problem);
}

inline const Parsed* member_of(const Parsed& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

template <class Value>
std::optional<Value> optional_member(const Parsed& object, const char* key) {
  const Parsed* member = member_of(object, key);
  if (member == nullptr) return std::nullopt;
  // The library would cast a fraction or 1e300 to an integer.
  if (std::is_integral_v<Value> && member->is_number_float()) refuse_member(key, "is not a whole number");
  try {
    return member->get<Value>();
  } catch (const Parsed::type_error&) {
    refuse_member(key, std::string("has the wrong type, ") + member->type_name());
  }
}

template <class Value>
void load(const Parsed& object, const char* key, Value& into) {
  into = optional_member<Value>(object, key).value_or(Value());
}

template <class Convert>
auto list_member(const Parsed& object, const char* key, Convert convert) {
  std::vector<decltype(convert(object))> values;
  const Parsed* member = member_of(object, key);
  if (member == nullptr) return values;
  if (!member->is_array()) refuse_member(key, "is not an array");
  values.reserve(member->size());
  for (const Parsed& element : *member) values.push_back(convert(element));
  return values;
}

inline std::vector<int> ids_member(const Parsed& object, const char* key) {
  return list_member(object, key, [key](const Parsed& id) {
    if (!id.is_number_integer()) refuse_member(key, "holds something that is not a thread id");
    return id.get<int>();
  });
}

inline std::uint64_t address_member(const Parsed& object, const char* key) {
  const std::string text = optional_member<std::string>(object, key).value_or("0x0");
  const char* end = text.data() + text.size();
  std::uint64_t address = 0;
  if (text.size() < 3 || !text.starts_with("0x") ||
      std::from_chars(text.data() + 2, end, address, 16) != std::from_chars_result{end, std::errc()}) {
    refuse_member(key, "is not an address");
  }
  return address;
}

inline model::Time time_member(const Parsed& object, const char* key) {
  const auto time = model::time_from_text(optional_member<std::string>(object, key).value_or(""));
  if (!time) refuse_member(key, "is not a time such as 2026-12-25T16:00:00.123Z");
  return *time;
}

template <class Enumeration, std::size_t Size>
void load(const Parsed& object, const char* key, Enumeration& into,
          const std::array<std::string_view, Size>& names) {
  const auto name = optional_member<std::string>(object, key);
  if (!name) return;
  const auto found = std::find(names.begin(), names.end(), *name);
  if (found == names.end()) refuse_member(key, "has an unknown value");
  into = static_cast<Enumeration>(found - names.begin());
}

inline model::Module parsed_module(const Parsed& object) {
  model::Module module{.load_bias = address_member(object, "loadBias")};
  load(object, "name", module.name);
  load(object, "path", module.path);
  load(object, "buildId", module.build_id);
  return module;
}

inline model::Frame parsed_frame(const Parsed& object, const std::vector<model::Module>& modules) {
  model::Frame frame{.address = address_member(object, "address"),
                     .module_offset = address_member(object, "moduleOffset")};
  if (const auto name = optional_member<std::string>(object, "module")) {
    // Two modules may share a name, but not an address.
    for (std::size_t i = 0; i < modules.size(); ++i) {
      const bool here = modules[i].load_bias == frame.address - frame.module_offset;
      if (modules[i].name == *name && (here || !frame.module)) frame.module = i;
    }
  }
  load(object, "methodName", frame.function);
  load(object, "fileName", frame.file);
  load(object, "lineNumber", frame.line);
  load(object, "inlined", frame.inlined);
  load(object, "interrupted", frame.interrupted);
  return frame;
}

/// In history_json.cpp.
model::History parsed_lead_up(const Parsed& object);

}  // namespace threadvitals::render
