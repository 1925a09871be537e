/* Is linked with another httplib. Prints its monitor's port and error, and has a rejection. */
#include <stdio.h>
#include <threadvitals/monitor.h>

int main(void) {
  threadvitals_monitor* monitor = threadvitals_monitor_create(NULL);
  threadvitals_probe* probe = threadvitals_probe_create(NULL);
  threadvitals_probe_rejected(probe);
  printf("%d\n%s\n", threadvitals_monitor_port(monitor), threadvitals_monitor_error(monitor));
  fflush(stdout);
  getchar();
  threadvitals_monitor_destroy(monitor);
  threadvitals_probe_destroy(probe);
}
