// Writes a value by its description in json_schema.hpp, which explains these functions.
#pragma once

#include <ranges>

#include "observer/base/json_writer.hpp"
#include "observer/classify/frames.hpp"
#include "observer/render/json_strings.hpp"

namespace threadvitals::render::schema {

class Output : public base::JsonWriter {
 public:
  using JsonWriter::JsonWriter;

  void operator()(std::string_view name, const auto& content, const auto&... context) {
    key(name);
    write(content, context...);
  }
  void required(std::string_view name, const auto& content, const auto&... context) {
    (*this)(name, content, context...);
  }
  void if_set(std::string_view name, const auto& content, const auto&... context) {
    if constexpr (requires { content.empty(); }) {
      if (!content.empty()) (*this)(name, content, context...);
    } else if (static_cast<bool>(content)) {
      (*this)(name, content, context...);
    }
  }
  void derived(std::string_view name, const auto& content) { if_set(name, content); }
  static bool has(std::string_view, const auto& optional) { return optional.has_value(); }
  static bool when(bool written) { return written; }

  classify::FunctionNames function_names;

  template <class Value>
  void write(const Value& content, const auto&... context) {
    if constexpr (std::is_arithmetic_v<Value> || std::is_convertible_v<Value, std::string_view>) {
      value(content);
    } else if constexpr (requires { to_text(content); }) {
      value(to_text(content));
    } else if constexpr (requires { *content; }) {
      content ? write(*content, context...) : null();
    } else if constexpr (std::ranges::range<Value>) {
      array(content, [&](const auto& element) { this->write(element, context...); });
    } else {
      object([&] { members(*this, content, context...); });
    }
  }
};

/// One object on a line of its own.
std::string document(const base::TextSink& sink, const auto& write_members) {
  Output out(sink);
  out.object([&] { write_members(out); });
  out.line_break();
  return out.finish();
}

}  // namespace threadvitals::render::schema
