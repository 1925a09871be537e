#include "observer/http/users.hpp"

#include <pwd.h>

#include <stdexcept>
#include <system_error>

#include "observer/base/fields.hpp"
#include "observer/render/printable.hpp"
#include "plain_text.hpp"

namespace threadvitals::http {

std::vector<std::string> split_user_names(std::string_view list) {
  std::vector<std::string> names;
  while (!list.empty()) {
    const std::string_view name = trimmed(base::take_until(list, ','));
    if (!name.empty()) names.emplace_back(name);
  }
  return names;
}

uid_t user_id_of(const std::string& name) {
  if (const auto number = base::to_number<uid_t>(name)) return *number;
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(std::size_t{64} << 10);
  const int error = ::getpwnam_r(name.c_str(), &entry, strings.data(), strings.size(), &found);
  if (found != nullptr) return found->pw_uid;
  const std::string cause = error == 0 ? "" : " (" + std::generic_category().message(error) + ')';
  throw std::invalid_argument("there is no user '" + render::printable(name) + '\'' + cause +
                              ". Give names or numeric ids, separated by commas");
}

}  // namespace threadvitals::http
