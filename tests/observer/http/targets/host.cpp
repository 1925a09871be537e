// A program with a server in it: http_host ADDRESS [SHELL_COMMAND].
// It runs the command with $URL set. Given none, it uses up its descriptors, prints the URL and waits.
// With $NOT_DUMPABLE set, it keeps its memory private.
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "../sample_routes.hpp"

int main(int argc, char** argv) try {
  if (std::getenv("NOT_DUMPABLE") != nullptr) ::prctl(PR_SET_DUMPABLE, 0);
  const threadvitals::http::Server server({.listen = argv[1]}, threadvitals::test::sample_routes());
  if (argc > 2) {
    ::setenv("URL", server.url().c_str(), 1);
    return std::system(argv[2]) == 0 ? 0 : 2;
  }
  while (::dup(STDIN_FILENO) >= 0) {
  }
  std::puts(server.url().c_str());
  std::fflush(stdout);
  std::getchar();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
