#include "observer/watch/group_namer.hpp"

#include <regex>
#include <stdexcept>

#include "observer/classify/role.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::watch {
namespace {

std::regex compiled_pattern(const std::string& pattern) {
  try {
    return std::regex(pattern);
  } catch (const std::regex_error& error) {
    throw std::invalid_argument('\'' + render::printable(pattern) +
                                "' is not a regular expression: " + error.what());
  }
}

}  // namespace

GroupRule parse_group_rule(std::string_view text) {
  const std::size_t sign = text.rfind('=');
  if (sign == std::string_view::npos || sign == 0 || sign + 1 == text.size()) {
    throw std::invalid_argument('\'' + render::printable(text) + "' is not REGEX=NAME, such as 'io-.*=io'");
  }
  GroupRule rule{std::string(text.substr(0, sign)), std::string(text.substr(sign + 1))};
  compiled_pattern(rule.pattern);
  return rule;
}

GroupNamer group_namer(const std::vector<GroupRule>& rules) {
  std::vector<std::pair<std::regex, std::string>> compiled;
  compiled.reserve(rules.size());
  for (const GroupRule& rule : rules) compiled.emplace_back(compiled_pattern(rule.pattern), rule.group);
  return [compiled = std::move(compiled)](const std::string& thread_name, const std::string& pool) {
    for (const auto& [pattern, group] : compiled) {
      std::smatch match;
      if (!std::regex_match(thread_name, match, pattern)) continue;
      if (const std::string name = match.format(group); !name.empty()) return render::valid_utf8(name);
    }
    return render::valid_utf8(classify::default_group(thread_name, pool));
  };
}

}  // namespace threadvitals::watch
