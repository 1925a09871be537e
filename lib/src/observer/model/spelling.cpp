#include "observer/model/spelling.hpp"

#include <charconv>
#include <cstdio>

#include "observer/model/lookup.hpp"

namespace threadvitals::model {
namespace {

/// How many characters at the start of `name` spell an operator, whose brackets pair with nothing.
std::size_t operator_length(std::string_view name) {
  constexpr std::string_view word = "operator";
  if (!name.starts_with(word)) return 0;
  const std::string_view rest = name.substr(word.size());
  if (rest.starts_with("()")) return word.size() + 2;
  if (rest.starts_with(' ')) return std::min(name.find_first_of("(<"), name.size());
  return word.size() + std::min(rest.find_first_not_of("<>=!+-*/%&|^~[],"), rest.size());
}

/// Rust writes a method as "<Type>::method" or "<Type as Trait>::method". This gives "Type::method".
std::string without_qualified_type(std::string_view name) {
  int depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (name[at] == '<') ++depth;
    if (name[at] != '>' || name[at - 1] == '-' || --depth != 0) continue;
    const std::string_view type = name.substr(1, at - 1);
    return std::string(type.substr(0, std::min(type.find(" as "), type.find('<'))))
        .append(name.substr(at + 1));
  }
  return std::string(name.substr(1));
}

}  // namespace

std::string hex_text(std::uint64_t number, std::size_t digits) {
  std::array<char, 16> buffer{};
  const auto size =
      static_cast<std::size_t>(std::to_chars(buffer.begin(), buffer.end(), number, 16).ptr - buffer.begin());
  std::string text = "0x";
  if (digits > size) text.append(digits - size, '0');
  return text.append(buffer.data(), size);
}

std::string decimal_text(double number, int decimals) {
  std::array<char, 40> buffer{};
  const auto result = std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::fixed, decimals);
  return result.ec == std::errc() ? std::string(buffer.begin(), result.ptr) : "?";
}

std::string duration_text(double seconds) {
  if (seconds < 0.01) return decimal_text(std::max(seconds, 0.0) * 1000, 1) + " ms";
  if (seconds < 1) return decimal_text(seconds * 1000, 0) + " ms";
  if (seconds < 10) return decimal_text(seconds, 1) + " s";
  if (seconds < 120) return decimal_text(seconds, 0) + " s";
  if (seconds < 7200) return decimal_text(seconds / 60, 0) + " min";
  return decimal_text(seconds / 3600, 1) + " h";
}

std::string count_text(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

// The calendar comes from <chrono>, because gmtime_r takes a lock that a hung host may hold.
std::string time_text(Time time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(std::chrono::floor<std::chrono::milliseconds>(time) - day);
  std::array<char, 96> buffer{};
  std::snprintf(buffer.data(), buffer.size(), "%04d-%02u-%02uT%02d:%02d:%02d.%03dZ",
                static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                static_cast<unsigned>(date.day()), static_cast<int>(clock.hours().count()),
                static_cast<int>(clock.minutes().count()), static_cast<int>(clock.seconds().count()),
                static_cast<int>(clock.subseconds().count()));
  return buffer.data();
}

std::optional<Time> time_from_text(std::string_view text) {
  constexpr std::string_view shape = "0000-00-00T00:00:00.000Z";
  const auto fits = [](char wanted, char c) { return wanted == '0' ? c >= '0' && c <= '9' : c == wanted; };
  if (!std::equal(shape.begin(), shape.end(), text.begin(), text.end(), fits)) return std::nullopt;
  const auto number = [text](std::size_t start, std::size_t size) {
    int value = 0;
    std::from_chars(text.data() + start, text.data() + start + size, value);
    return value;
  };
  using namespace std::chrono;
  const year_month_day date = year(number(0, 4)) / number(5, 2) / number(8, 2);
  // Nanoseconds since 1970 overflow in 2262.
  if (!date.ok() || date.year() < year(1970) || date.year() > year(2260)) return std::nullopt;
  return sys_days(date) + hours(number(11, 2)) + minutes(number(14, 2)) + seconds(number(17, 2)) +
         milliseconds(number(20, 3));
}

std::string resource_text(const Resource& resource) {
  using enum Resource::Kind;
  const Resource::Kind kind = resource.kind;
  if (resource.is_recorded) return resource.name;
  if (kind == children) return "any of " + std::to_string(resource.count) + " children";
  if (kind == poll_list || kind == epoll_set) {
    std::string text =
        (kind == epoll_set ? "an epoll set of " : "") + count_text(resource.count, "descriptor");
    const std::size_t named = std::min<std::size_t>(resource.members.size(), 3);
    for (std::size_t i = 0; i < named; ++i)
      text += (i == 0 ? ": " : ", ") + resource_text(resource.members[i]);
    return named > 0 && resource.count > named
               ? text + ", and " + std::to_string(resource.count - named) + " more"
               : text;
  }
  const char* family = kind == tcp ? "tcp " : kind == udp ? "udp " : kind == unix_socket ? "unix " : "";
  return family + resource.name + (resource.peer.empty() ? "" : " -> " + resource.peer) +
         (resource.listening && kind == tcp ? " (listening)" : "");
}

std::string thread_text(const Thread& thread) { return thread.name + " (" + std::to_string(thread.id) + ')'; }

std::string name_without_number(std::string_view name) {
  // Python calls a thread "Thread-3 (refresh)", after the function that it runs.
  if (const std::size_t open = name.find(" ("); name.starts_with("Thread-") && open != std::string_view::npos)
    return "Thread" + std::string(name.substr(open));
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  if (digits < name.size()) name = name.substr(0, name.substr(0, digits).find_last_not_of("-_#:/. ") + 1);
  return name.empty() ? "unnamed" : std::string(name);
}

std::string task_text(std::string_view label, std::string_view context) {
  std::string text = label.empty() ? "an unlabelled task" : std::string("task \"").append(label).append("\"");
  if (!context.empty()) text.append(" [").append(context).append("]");
  return text;
}

std::string short_function_name(std::string_view demangled) {
  // A JIT's "JS:*checkout /srv/shop.js:12:3" has no return type or parameters to leave out.
  const std::string_view from_colon =
      demangled.substr(std::min(demangled.find_first_of(": (<["), demangled.size()));
  if (from_colon.starts_with(':') && !from_colon.starts_with("::")) return std::string(demangled);
  const std::string method = demangled.starts_with('<') ? without_qualified_type(demangled) : "";
  if (!method.empty()) demangled = method;
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  std::string name;
  int depth = 0;
  bool after_parameters = false;
  for (std::string_view rest = demangled; !rest.empty();) {
    std::size_t step = 1;
    const char c = rest.front();
    if (rest.starts_with(anonymous)) {
      step = anonymous.size();
    } else if (const std::size_t length = operator_length(rest); length != 0) {
      step = length;
      if (depth == 0) name += rest.substr(0, length);
      if (rest.substr(length).starts_with(" <")) ++step;
    } else if (c == '(' || c == '<' || c == '[') {
      ++depth;
    } else if (c == ')' || c == '>' || c == ']') {
      depth = std::max(depth - 1, 0);
      after_parameters = c == ')' && !name.empty() && name != "decltype";
    } else if (depth == 0 && c == ' ') {
      // What follows parameters is a qualifier; what came before any other space is the return type.
      if (after_parameters || rest.starts_with(" [")) {
        step = std::min(rest.find_first_of(":[", 1), rest.size());
      } else {
        name.clear();
      }
    } else if (depth == 0) {
      name += c;
    }
    rest.remove_prefix(step);
  }
  // What is left of Rust's "function::<Argument>".
  if (name.ends_with("::")) name.resize(name.size() - 2);
  return name.empty() ? std::string(demangled) : name;
}

std::string frame_text(const Snapshot& snapshot, const Frame& frame) {
  if (frame.language != Language::native) {
    return frame.function + " (" + frame.file.substr(frame.file.rfind('/') + 1) +
           (frame.line != 0 ? ':' + std::to_string(frame.line) : "") + ')';
  }
  if (!frame.function.empty()) return short_function_name(frame.function);
  const Module* module = module_of(snapshot, frame);
  return module != nullptr ? module->name + '+' + hex_text(frame.module_offset) : hex_text(frame.address);
}

}  // namespace threadvitals::model
