/* Knows nothing of threadvitals. Each line of input loads the plug-in that it names, or unloads it if it is
 * loaded, and is answered with "done". Its arguments are loaded first. An empty line ends it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void toggle(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  const int was_loaded = plugin != NULL;
  if (!was_loaded) plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (plugin == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
  }
  void (*entry)(void) = NULL;
  *(void**)&entry = dlsym(plugin, was_loaded ? "plugin_stop" : "plugin_start");
  entry();
  if (was_loaded) dlclose(plugin), dlclose(plugin);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) toggle(argv[i]);
  for (char line[4096]; fgets(line, sizeof line, stdin) != NULL && line[0] != '\n'; fflush(stdout)) {
    line[strcspn(line, "\n")] = '\0';
    toggle(line);
    puts("done");
  }
}
