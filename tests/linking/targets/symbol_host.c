/* Prints its monitor's port and error, and then those of the symbols named on its input that it can see. */
#include <dlfcn.h>
#include <stdio.h>
#include <threadvitals/monitor.h>

int main(void) {
  threadvitals_monitor* monitor = threadvitals_monitor_create(NULL);
  printf("%d\n%s\n", threadvitals_monitor_port(monitor), threadvitals_monitor_error(monitor));
  fflush(stdout);
  void* everything = dlopen(NULL, RTLD_LAZY);
  for (char name[4096]; scanf("%4095s", name) == 1;) {
    if (dlsym(everything, name) != NULL) puts(name);
  }
  threadvitals_monitor_destroy(monitor);
}
