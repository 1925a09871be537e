// The values that JSON holds as strings. Each has `to_text`, and `from_text`, which returns what is wrong
// with the text, or null.
#pragma once

#include <algorithm>
#include <charconv>
#include <utility>

#include "observer/model/finding.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::render::schema {

inline const auto& names_of(model::ThreadState) { return model::thread_state_names; }
inline const auto& names_of(model::Language) { return model::language_names; }
inline const auto& names_of(model::WaitKind) { return model::wait_kind_names; }
inline const auto& names_of(model::Resource::Kind) { return model::resource_kind_names; }
inline const auto& names_of(model::PoolKind) { return model::pool_kind_names; }
inline const auto& names_of(model::PoolOrigin) { return model::pool_origin_names; }
inline const auto& names_of(model::PoolState) { return model::pool_state_names; }
inline const auto& names_of(model::Exhaustion::Trigger) { return model::trigger_names; }

template <class Value>
concept Named = requires(Value value) {
  names_of(value);
};

std::string_view to_text(Named auto value) { return names_of(value).at(static_cast<std::size_t>(value)); }

template <Named Value>
const char* from_text(std::string_view text, Value& value) {
  const auto& names = names_of(value);
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) return "has an unknown value";
  value = static_cast<Value>(found - names.begin());
  return nullptr;
}

template <class Value>
const char* take(const std::optional<Value>& parsed, Value& value, const char* problem) {
  if (parsed) value = *parsed;
  return parsed ? nullptr : problem;
}

inline std::string_view to_text(model::Kind kind) { return model::name_of(kind); }
inline const char* from_text(std::string_view text, model::Kind& kind) {
  return take(model::kind_named(text), kind, "has an unknown value");
}

inline std::string to_text(model::Time time) { return model::time_text(time); }
inline const char* from_text(std::string_view text, model::Time& time) {
  return take(model::time_from_text(text), time, "is not a time such as 2026-12-25T16:00:00.123Z");
}

inline std::string to_text(model::KernelState state) { return {static_cast<char>(state)}; }
inline const char* from_text(std::string_view text, model::KernelState& state) {
  state = model::KernelState{text.empty() ? '\0' : text.front()};
  return nullptr;
}

inline std::string to_text(const model::Resource& resource) { return model::resource_text(resource); }
inline const char* from_text(std::string_view text, model::Resource& resource) {
  const model::Resource::Kind kind =
      std::exchange(resource, model::recorded_resource(std::string(text))).kind;
  if (kind != model::Resource::Kind::none) resource.kind = kind;
  return nullptr;
}

/// A number in hex, since JavaScript's numbers hold only 53 bits.
template <class Number>
struct Address {
  Number& number;
  explicit operator bool() const { return number != 0; }
};
template <class Number>
Address(Number&) -> Address<Number>;

template <class Number>
std::string to_text(Address<Number> address) {
  return model::hex_text(address.number);
}
inline const char* from_text(std::string_view text, Address<std::uint64_t> address) {
  const bool whole =
      text.starts_with("0x") && std::from_chars(text.begin() + 2, text.end(), address.number, 16) ==
                                    std::from_chars_result{text.end(), std::errc()};
  return whole ? nullptr : "is not an address";
}

}  // namespace threadvitals::render::schema
