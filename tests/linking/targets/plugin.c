// A plug-in with a copy of core of its own.
#include <threadvitals/threadvitals.h>

__attribute__((constructor)) static void make_probe(void) {
  threadvitals_probe_options options = THREADVITALS_PROBE_OPTIONS_INIT;
  options.name = "of_the_plugin";
  threadvitals_probe_create(&options);
}
