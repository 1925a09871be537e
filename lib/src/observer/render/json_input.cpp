#include "observer/render/json_input.hpp"

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "observer/render/printable.hpp"

namespace threadvitals::render::schema {
namespace {

/// Takes the events of nlohmann's parser.
class NodeCollector {
 public:
  NodeCollector(std::size_t text_size, std::size_t depth) : depth_(depth) {
    // No string is longer than its JSON, so these never move.
    parsed.strings.reserve(text_size);
    // Enough for most dumps. Growing would touch twice the memory, and page faults cost more than parsing.
    if (depth == SIZE_MAX) parsed.nodes.reserve(text_size / 24);
  }

  bool null() { return add(nullptr); }
  bool boolean(bool truth) { return add(truth); }
  bool number_integer(std::int64_t number) { return add(number); }
  bool number_unsigned(std::uint64_t number) { return add(number); }
  bool number_float(double number, const std::string&) { return add(number); }
  bool string(const std::string& text) { return add(kept(text)); }
  static bool binary(const nlohmann::json::binary_t&) { return false; }
  bool start_object(std::size_t) { return open(Parsed::Container::object); }
  bool start_array(std::size_t) { return open(Parsed::Container::array); }
  bool end_array() { return end_object(); }

  bool key(const std::string& name) {
    name_ = kept(name);
    return true;
  }

  bool end_object() {
    const std::size_t start = open_.back();
    open_.pop_back();
    if (is_wanted()) parsed.nodes[start].size = parsed.nodes.size() - start;
    return true;
  }

  static bool parse_error(std::size_t, const std::string&, const std::exception& error) {
    throw std::runtime_error("it is not JSON: " + printable(std::string_view(error.what()).substr(0, 200)));
  }

  Parsed parsed;

 private:
  bool is_wanted() const { return open_.size() <= depth_; }

  bool add(auto value) {
    if (is_wanted()) parsed.nodes.push_back({std::exchange(name_, {}), value});
    return true;
  }

  bool open(Parsed::Container container) {
    if (open_.size() > 32) throw std::runtime_error("it is nested too deeply");
    const std::size_t start = parsed.nodes.size();
    add(container);
    open_.push_back(start);
    return true;
  }

  std::string_view kept(const std::string& text) {
    if (!is_wanted()) return {};
    return {std::to_address(parsed.strings.insert(parsed.strings.end(), text.begin(), text.end())),
            text.size()};
  }

  std::size_t depth_;
  std::string_view name_;
  /// The nodes of the containers that have not ended, outermost first.
  std::vector<std::size_t> open_;
};

}  // namespace

Parsed parse(std::string_view text, std::size_t depth) {
  NodeCollector collector(text.size(), depth);
  nlohmann::json::sax_parse(text, &collector);
  return std::move(collector.parsed);
}

void refuse(std::string_view name, const std::string& problem) {
  throw std::runtime_error(std::string("its \"").append(name).append("\" ").append(problem));
}

std::optional<Input> Input::find(std::string_view name) const {
  for (const Parsed::Node* member = node_ + 1; member != node_ + node_->size; member += member->size) {
    if (member->name == name && !std::holds_alternative<std::nullptr_t>(member->value))
      return Input(*member, name);
  }
  return std::nullopt;
}

std::vector<Input> Input::elements() const {
  if (as<Parsed::Container>() != Parsed::Container::array) refuse_type();
  std::vector<Input> all;
  for (const Parsed::Node* element = node_ + 1; element != node_ + node_->size; element += element->size)
    all.emplace_back(*element, name_);
  return all;
}

void Input::refuse_type() const {
  constexpr std::array types{"null", "boolean", "number", "number", "number", "string", "object", "array"};
  const auto* container = std::get_if<Parsed::Container>(&node_->value);
  const bool is_array = container != nullptr && *container == Parsed::Container::array;
  refuse(name_, std::string("has the wrong type, ") + types.at(node_->value.index() + (is_array ? 1 : 0)));
}

}  // namespace threadvitals::render::schema
