// Built twice, with another name and frame size for its function, to be loaded in turn at one address.

#include <unistd.h>

__attribute__((noinline)) static long FUNCTION(int descriptor) {
  char buffer[FRAME_BYTES];
  return read(descriptor, buffer, 1) + buffer[0];
}

long plugin_wait(int descriptor) { return FUNCTION(descriptor) + 1; }
