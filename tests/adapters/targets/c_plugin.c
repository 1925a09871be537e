/* Uses core alone, and runs a task on the host's own thread, which outlives it. */
#include <threadvitals/threadvitals.h>

static threadvitals_probe* probe;

void plugin_start(void) {
  threadvitals_probe_options options = THREADVITALS_PROBE_OPTIONS_INIT;
  options.name = "orders";
  probe = threadvitals_probe_create(&options);
  threadvitals_task task;
  threadvitals_task_begin(&task, probe, NULL, "start");
  threadvitals_task_end(&task);
}

void plugin_stop(void) { threadvitals_probe_destroy(probe); }
