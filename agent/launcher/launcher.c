// Stands in for a program of the tarball, and starts it with the tarball's own loader and C library.
//
//   bin/threadvitals           this program, linked statically
//   libexec/threadvitals       the program that it stands for
//   libexec/threadvitals-loader
//   lib/threadvitals/          the libraries
//
// A program can name its loader only by an absolute path, and the tarball may be unpacked anywhere.

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "../launcher_variables.h"

static _Noreturn void fail(const char* action, const char* path) {
  fprintf(stderr,
          "threadvitals: cannot %s %s: %s. Keep the tarball's bin, lib and libexec folders together; "
          "a symbolic link to the agent is fine.\n",
          action, path, strerror(errno));
  exit(1);
}

static char* joined(const char* first, const char* second) {
  char* both = NULL;
  if (asprintf(&both, "%s%s", first, second) < 0) fail("allocate", "memory");
  return both;
}

/// LD_PRELOAD and its kin name libraries that were built for the system's C library, not for ours.
static void hide_loader_variables(void) {
  for (char** variable = environ; *variable != NULL; ++variable) {
    if (strncmp(*variable, "LD_", 3) == 0) *variable = joined(THREADVITALS_HIDDEN_PREFIX, *variable);
  }
}

int main(int argc, char** argv) {
  const char* started_as = (const char*)getauxval(AT_EXECFN);
  char folder[PATH_MAX];
  if (realpath(started_as, folder) == NULL) fail("find", started_as);
  *strrchr(folder, '/') = '\0';

  char* loader = joined(folder, "/../libexec/threadvitals-loader");
  char* program = joined(folder, "/../libexec/" THREADVITALS_PROGRAM);
  // The loader expands $ORIGIN after it has split the list, so the folder's name may hold a colon.
  char* start[] = {argv[0], "--library-path", "$ORIGIN/../lib/threadvitals", "--argv0", argv[0], program};
  const size_t count = sizeof start / sizeof *start;

  char* arguments[count + argc];
  memcpy(arguments, start, sizeof start);
  memcpy(arguments + count, argv + 1, argc * sizeof *argv);
  hide_loader_variables();
  execv(loader, arguments);
  fail("start", loader);
}
