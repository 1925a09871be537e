/* Watches a pool of pthreads from C99. Link threadvitals::core; <threadvitals/monitor.h> has the monitor.
 *
 *   threadvitals_probe_options options = THREADVITALS_PROBE_OPTIONS_INIT;
 *   options.name = "resize";
 *   threadvitals_probe* probe = threadvitals_probe_create(&options);
 *
 *   job.ticket = threadvitals_task_queue(probe);                    // where a job is queued
 *
 *   threadvitals_task task;                                         // where a worker runs it
 *   threadvitals_task_begin(&task, probe, &job.ticket, "thumbnail");
 *   run(&job);
 *   threadvitals_task_end(&task);
 *
 * Any thread may call any function, but no signal handler. None throws or is a cancellation point, and
 * counting a task allocates nothing. A null probe counts nothing, so a program can run on without one.
 */
#ifndef THREADVITALS_THREADVITALS_H
#define THREADVITALS_THREADVITALS_H

#include <stddef.h>
#include <stdint.h>

#include <threadvitals/detail/export.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A queue capacity with no limit. */
#define THREADVITALS_UNBOUNDED ((size_t)-1)

typedef struct threadvitals_probe threadvitals_probe;

/* Start from THREADVITALS_PROBE_OPTIONS_INIT. Later versions add fields at the end, and tell by `size`
 * which ones a program knows. */
typedef struct threadvitals_probe_options {
  size_t size;
  /* The `pool` label, of 1 to 200 bytes. It is copied. */
  const char* name;
  /* 0 if unknown. */
  size_t max_threads;
  size_t queue_capacity;
  double stuck_after_seconds;
  /* With every worker busy and the oldest queued task this old, the pool is exhausted. 0 turns that off. */
  double exhausted_after_seconds;
} threadvitals_probe_options;

#define THREADVITALS_PROBE_OPTIONS_INIT \
  { sizeof(threadvitals_probe_options), "pool", 0, THREADVITALS_UNBOUNDED, 60.0, 10.0 }

/* As the C++ PoolStats. At rest, `submitted` equals `completed + dropped + active + queued`. */
typedef struct threadvitals_pool_stats {
  uint64_t threads;
  uint64_t active;
  uint64_t largest;
  uint64_t max_threads;
  uint64_t queued;
  uint64_t submitted;
  uint64_t completed;
  uint64_t failed;
  uint64_t dropped;
  uint64_t rejected;
  uint64_t worker_deaths;
  uint64_t worker_replacements;
} threadvitals_pool_stats;

/* A place in the queue. Keep it in the job, copy it as you move the job, and spend it once, by beginning
 * or dropping the task. One that is all zeros is spent. */
typedef struct threadvitals_ticket {
  uint64_t opaque[2];
} threadvitals_ticket;

/* A running task, usually on its worker's stack. */
typedef struct threadvitals_task {
  uint64_t opaque[8];
} threadvitals_task;

/* Why this thread's latest call failed; "" if none has. Valid until its next failure. */
THREADVITALS_EXPORT const char* threadvitals_last_error(void);

/* Returns null if it fails. Null options are the defaults. */
THREADVITALS_EXPORT threadvitals_probe* threadvitals_probe_create(const threadvitals_probe_options* options);
/* No other thread may be passing it to a function. Tasks that have begun may end later. */
THREADVITALS_EXPORT void threadvitals_probe_destroy(threadvitals_probe* probe);

/* The pool refused a task for lack of room: counted, and reported as an exhaustion. */
THREADVITALS_EXPORT void threadvitals_probe_rejected(threadvitals_probe* probe);
/* The queue's depth, for a pool that keeps no tickets. From now on it replaces their count. */
THREADVITALS_EXPORT void threadvitals_probe_set_queued(threadvitals_probe* probe, size_t tasks);
/* The pool's size, which from now on replaces the count of threads that have worked for it. */
THREADVITALS_EXPORT void threadvitals_probe_set_threads(threadvitals_probe* probe, size_t threads);
/* Reports a death that the probe has not seen, in the task with that label; null if it was in none. */
THREADVITALS_EXPORT void threadvitals_probe_worker_died(threadvitals_probe* probe, const char* label);
THREADVITALS_EXPORT void threadvitals_probe_set_max_threads(threadvitals_probe* probe, size_t threads);
/* `size` is `sizeof *stats`. Returns 0, or -1 if it fails. */
THREADVITALS_EXPORT int threadvitals_probe_stats(const threadvitals_probe* probe,
                                                 threadvitals_pool_stats* stats, size_t size);

/* Makes this thread a worker now, rather than with its first task. */
THREADVITALS_EXPORT void threadvitals_worker_join(threadvitals_probe* probe);
/* For a thread that goes on to other work, between tasks. One that ends leaves by itself. */
THREADVITALS_EXPORT void threadvitals_worker_leave(threadvitals_probe* probe);

/* Counts a task as submitted and queued. */
THREADVITALS_EXPORT threadvitals_ticket threadvitals_task_queue(threadvitals_probe* probe);
/* The queued task will never run. Spends the ticket, and does nothing if it is spent. */
THREADVITALS_EXPORT void threadvitals_task_drop(threadvitals_ticket* ticket);

/* Fills `task`, and spends the ticket. With a null or spent ticket, the task was never queued. The label
 * may be null, and is copied. A task inside another is counted, but is no second active worker. */
THREADVITALS_EXPORT void threadvitals_task_begin(threadvitals_task* task, threadvitals_probe* probe,
                                                 threadvitals_ticket* ticket, const char* label);

/* These are for the thread that began the task, and do nothing once it has ended. A thread that exits or is
 * cancelled before then is a worker death. */
THREADVITALS_EXPORT void threadvitals_task_end(threadvitals_task* task);
/* Ends it, and counts it as failed. */
THREADVITALS_EXPORT void threadvitals_task_fail(threadvitals_task* task);
/* Exempts it from `stuck_after_seconds`. */
THREADVITALS_EXPORT void threadvitals_task_long_lived(threadvitals_task* task);

/* Lets an agent of the same user read this process's stacks where the kernel's Yama module would refuse. */
THREADVITALS_EXPORT void threadvitals_allow_agent(void);

#ifdef __cplusplus
}
#endif

#endif
