#include "observer/symbols/demangle_all.hpp"

#include <chrono>
#include <vector>

#include "observer/symbols/demangle.hpp"
#include "observer/symbols/helper_process.hpp"

namespace threadvitals::symbols {

void demangle_all(std::span<std::string* const> names) {
  constexpr std::size_t max_costly_names = 1000;
  constexpr std::chrono::seconds time_limit{5};

  std::vector<std::string*> costly;
  std::vector<std::string> arguments{"demangle"};
  for (std::string* name : names) {
    if (is_cheap_to_demangle(*name)) {
      *name = demangled(*name);
    } else if (costly.size() < max_costly_names) {
      costly.push_back(name);
      arguments.push_back(*name);
    }
  }
  if (costly.empty()) return;

  HelperAnswer answer = run_helper(std::move(arguments), {}, std::chrono::steady_clock::now() + time_limit);
  for (std::string* name : costly) {
    if (const auto plain = answer.next_field()) *name = cut_name(*plain);
  }
}

}  // namespace threadvitals::symbols
