/* A pool of pthreads, whose queue is a pipe, does its work and then hangs until you press Enter. */
#include <pthread.h>
#include <stdio.h>
#include <threadvitals/monitor.h>
#include <unistd.h>

static threadvitals_probe* probe;
static int queue[2];
struct job {
  threadvitals_ticket ticket;
  int is_check_out;
};
__attribute__((noinline)) void reserve_stock(void) { sleep(3600); }

static void* work(void* unused) {
  for (struct job job; read(queue[0], &job, sizeof job) > 0;) {
    threadvitals_task task;
    threadvitals_task_begin(&task, probe, &job.ticket, job.is_check_out ? "check out" : "price");
    if (job.is_check_out) reserve_stock();
    threadvitals_task_end(&task);
  }
  return unused;
}

int main(void) {
  threadvitals_monitor* monitor = threadvitals_monitor_create(NULL);
  threadvitals_probe_options options = THREADVITALS_PROBE_OPTIONS_INIT;
  options.name = "orders";
  options.exhausted_after_seconds = 1;
  probe = threadvitals_probe_create(&options);
  if (pipe(queue) != 0) return 1;
  for (int i = 0; i < 4; ++i) pthread_create(&(pthread_t){0}, NULL, work, NULL);
  for (int i = 0; i < 20005; ++i) { /* Of the last five, four block the workers and one waits. */
    struct job job = {threadvitals_task_queue(probe), i >= 20000};
    if (write(queue[1], &job, sizeof job) < 0) threadvitals_task_drop(&job.ticket);
  }
  getchar();
  threadvitals_monitor_destroy(monitor);
}
