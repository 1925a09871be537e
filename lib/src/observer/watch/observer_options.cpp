#include "observer/watch/observer_options.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace threadvitals::watch {
namespace {

/// The XDG specification says to ignore a relative path.
std::filesystem::path absolute_path_in(const char* variable) {
  const char* value = ::secure_getenv(variable);
  return value != nullptr && value[0] == '/' ? value : "";
}

/// A service manager often sets no HOME.
std::filesystem::path home_of_user() {
  std::array<char, 4096> buffer{};
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(::geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr && found->pw_dir[0] == '/' ? found->pw_dir : "";
}

std::filesystem::path home() {
  const auto variable = absolute_path_in("HOME");
  return variable.empty() ? home_of_user() : variable;
}

}  // namespace

std::filesystem::path default_dump_directory() {
  if (const auto state = absolute_path_in("XDG_STATE_HOME"); !state.empty()) return state / "threadvitals";
  const auto folder = home();
  return folder.empty() ? folder : folder / ".local/state/threadvitals";
}

std::filesystem::path anchored(const std::filesystem::path& directory) {
  if (directory.empty()) return directory;
  if (*directory.begin() == "~" && !home().empty()) return home().native() + directory.native().substr(1);
  std::error_code error;
  const auto path = std::filesystem::absolute(directory, error);
  return error ? directory : path;
}

}  // namespace threadvitals::watch
