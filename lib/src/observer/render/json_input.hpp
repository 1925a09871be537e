// Reads a value by its description in json_schema.hpp, which explains these functions. Each throws
// std::runtime_error, naming the member.
#pragma once

#include <ranges>
#include <utility>
#include <variant>
#include <vector>

#include "observer/render/json_strings.hpp"

namespace threadvitals::render::schema {

/// A JSON text as one flat list, in which each container is followed by what it holds. That takes no
/// allocation for each value, and none to destroy, which matters in a host that is out of memory.
struct Parsed {
  enum class Container { object, array };
  struct Node {
    std::string_view name;
    std::variant<std::nullptr_t, bool, std::int64_t, std::uint64_t, double, std::string_view, Container>
        value;
    /// How many nodes it takes, with all that it holds.
    std::size_t size = 1;
  };

  std::vector<Node> nodes;
  /// What the nodes' strings point into.
  std::vector<char> strings;
};

/// Checks the whole text, but leaves the containers at `depth` empty. The root is at depth 0.
Parsed parse(std::string_view text, std::size_t depth = SIZE_MAX);

[[noreturn]] void refuse(std::string_view name, const std::string& problem);

/// One value of a `Parsed`.
class Input {
 public:
  explicit Input(const Parsed::Node& node, std::string_view name = {}) : node_(&node), name_(name) {}

  void operator()(std::string_view name, auto&& content, auto&... context) {
    if (auto member = find(name)) member->read(content, context...);
  }
  void required(std::string_view name, auto& content, auto&... context) {
    if (!find(name)) refuse(name, "is missing");
    (*this)(name, content, context...);
  }
  void if_set(std::string_view name, auto&& content, auto&... context) { (*this)(name, content, context...); }
  static void derived(std::string_view, const auto&) {}
  template <class Value>
  bool has(std::string_view name, std::optional<Value>& optional) const {
    if (find(name)) optional = Value();
    return optional.has_value();
  }
  static bool when(bool) { return true; }

  /// Nothing if the member is missing or null.
  std::optional<Input> find(std::string_view name) const;
  std::vector<Input> elements() const;

  template <class Value>
  Value get(std::string_view name, Value otherwise = {}) {
    (*this)(name, otherwise);
    return otherwise;
  }

  template <class Value>
  void read(Value& content, auto&... context) {
    if constexpr (std::same_as<Value, bool>) {
      content = as<bool>();
    } else if constexpr (std::is_arithmetic_v<Value>) {
      content = number<Value>();
    } else if constexpr (std::is_assignable_v<Value&, std::string_view> && std::ranges::range<Value>) {
      content = as<std::string_view>();
    } else if constexpr (requires { from_text({}, content); }) {
      if (const char* problem = from_text(as<std::string_view>(), content)) refuse(name_, problem);
    } else if constexpr (requires { *content; }) {
      read(*(content = typename Value::value_type()), context...);
    } else if constexpr (std::ranges::range<Value>) {
      std::vector<Input> all = elements();
      if constexpr (requires { content.resize(0); }) content.resize(all.size());
      if (content.size() != all.size()) refuse(name_, "has the wrong length");
      for (std::size_t i = 0; i < all.size(); ++i) all[i].read(content[i], context...);
    } else {
      if (as<Parsed::Container>() != Parsed::Container::object) refuse_type();
      members(*this, content, context...);
      if constexpr (requires { restore(*this, content, context...); }) restore(*this, content, context...);
    }
  }

 private:
  template <class Value>
  Value as() const {
    if (!std::holds_alternative<Value>(node_->value)) refuse_type();
    return std::get<Value>(node_->value);
  }

  template <class Number>
  Number number() const {
    const auto fitted = [&](auto whole) {
      if constexpr (std::is_integral_v<Number>) {
        if (!std::in_range<Number>(whole)) refuse(name_, "is out of range");
      }
      return static_cast<Number>(whole);
    };
    if (const auto* whole = std::get_if<std::uint64_t>(&node_->value)) return fitted(*whole);
    if (const auto* negative = std::get_if<std::int64_t>(&node_->value)) return fitted(*negative);
    const auto fraction = as<double>();
    if (std::is_integral_v<Number>) refuse(name_, "is not a whole number");
    return static_cast<Number>(fraction);
  }

  [[noreturn]] void refuse_type() const;

  const Parsed::Node* node_;
  /// An element has its array's.
  std::string_view name_;
};

}  // namespace threadvitals::render::schema
