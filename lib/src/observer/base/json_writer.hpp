// Writes JSON as it goes, with no tree:
//
//   JsonWriter json;
//   json.object([&] {
//     json.member("name", pool.name);
//     json.key("workers").array(pool.workers, [&](const Worker& worker) { json.value(worker.id); });
//   });
//   return json.finish();
//
// The text is all ASCII, so that no control character of any range reaches a terminal raw.
#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <string_view>

namespace threadvitals::base {

/// Takes a long text piece by piece. It may throw, to end the writing.
using TextSink = std::function<void(std::string_view)>;

class JsonWriter {
 public:
  /// With a sink, the writer holds only about 64 KiB at a time.
  explicit JsonWriter(TextSink sink = {}) : sink_(std::move(sink)) {}

  /// Any bytes: what is not UTF-8 becomes U+FFFD.
  void value(std::string_view text);
  /// Null unless it is finite.
  void value(double number);
  template <std::integral Whole>
  void value(Whole number) {
    literal(std::same_as<Whole, bool> ? (number ? "true" : "false") : std::to_string(number));
  }
  void null() { literal("null"); }

  /// The next value is this member's.
  JsonWriter& key(std::string_view name);
  void member(std::string_view name, const auto& content) { key(name).value(content); }

  void object(const auto& write_members) {
    open("{");
    write_members();
    close('}');
  }

  void array(const auto& write_elements) {
    open("[");
    write_elements();
    close(']');
  }

  void array(const auto& elements, const auto& write_element) {
    array([&] {
      for (const auto& element : elements) write_element(element);
    });
  }

  /// An object, from pairs of a name and a value.
  void object_of(const auto& pairs) {
    object([&] {
      for (const auto& [name, content] : pairs) member(name, content);
    });
  }

  void line_break() { text_ += '\n'; }

  /// Returns the text, or gives the rest of it to the sink and returns none.
  std::string finish();

 private:
  /// Starts a value, after a comma if it needs one.
  void literal(std::string_view text);
  void open(std::string_view bracket);
  void close(char bracket);
  void append_escaped(std::string_view text);

  TextSink sink_;
  std::string text_;
  bool needs_comma_ = false;
};

}  // namespace threadvitals::base
