#pragma once

#include <filesystem>
#include <string>

#include "served.hpp"
#include "support/other_users.hpp"

namespace threadvitals::test {

/// The programs and libraries where any user may read them, which a home folder often prevents.
struct PublicCopy {
  PublicCopy() {
    namespace fs = std::filesystem;
    fs::permissions(folder.path(), fs::perms::others_exec, fs::perm_options::add);
    fs::create_directory(folder.path() / "bin");
    for (const char* program : {"threadvitals", "agent_service"})
      fs::copy(built(program), folder.path() / "bin");
    fs::copy(built("../lib"), folder.path() / "lib",
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    run({"chmod", "-R", "a+rX", folder.path()});
  }

  std::string path(const std::string& program) const { return folder.path() / "bin" / program; }

  Words command(uid_t user, const std::string& program) const {
    return Words{"LD_LIBRARY_PATH=" + (folder.path() / "lib").string()} + as_user(user) +
           Words{path(program)};
  }

  ScratchFolder folder;
};

}  // namespace threadvitals::test
