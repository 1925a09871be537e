#include "watch/observer_options.hpp"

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

}  // namespace

std::filesystem::path default_dump_directory() {
  if (const auto state = absolute_path_in("XDG_STATE_HOME"); !state.empty()) return state / "threadvitals";
  auto home = absolute_path_in("HOME");
  if (home.empty()) home = home_of_user();
  return home.empty() ? home : home / ".local/state/threadvitals";
}

}  // namespace threadvitals::watch
