// Preloaded, it hides one file of each thread in /proc, as a kernel such as gVisor lacks them. The variable
// HIDDEN_PROC_FILE names it, with its leading slash.
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int openat(int folder, const char* path, int flags, ...) {
  const char* hidden = getenv("HIDDEN_PROC_FILE");
  const char* name = strrchr(path, '/');
  if (hidden != NULL && name != NULL && strcmp(name, hidden) == 0) {
    errno = ENOENT;
    return -1;
  }
  return (int)syscall(SYS_openat, folder, path, flags, 0600);
}
