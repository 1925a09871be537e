/* The monitor and in-process dumps, from C99. Link threadvitals::threadvitals.
 *
 *   threadvitals_monitor* monitor = threadvitals_monitor_create(NULL);  // http://127.0.0.1:10074
 *   ...
 *   threadvitals_monitor_destroy(monitor);
 *
 * Any thread may call any function, but no signal handler. None throws or is a cancellation point.
 */
#ifndef THREADVITALS_MONITOR_H
#define THREADVITALS_MONITOR_H

#include <threadvitals/threadvitals.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { THREADVITALS_LOG_DEBUG, THREADVITALS_LOG_INFO, THREADVITALS_LOG_WARNING, THREADVITALS_LOG_ERROR };
enum { THREADVITALS_DUMP_TEXT, THREADVITALS_DUMP_JSTACK, THREADVITALS_DUMP_JSON, THREADVITALS_DUMP_FOLDED };

/* As `dump_signal`: pick an unused real-time signal. */
#define THREADVITALS_ANY_SIGNAL (-1)

typedef struct threadvitals_monitor threadvitals_monitor;

/* Valid during the callback. No string is null. Later versions add fields at the end. */
typedef struct threadvitals_incident {
  /* As in /incidents/ID. */
  const char* id;
  /* "exhaustion", "worker_death", "stuck_task", "starvation", "stall", "halted_key", "deadlock" or
     "abandoned_lock". */
  const char* kind;
  const char* process;
  /* Empty if it concerns no single pool. */
  const char* pool;
  const char* summary;
  /* The readable file; empty if it could not be written. */
  const char* path;
  double unix_seconds;
} threadvitals_incident;

/* As the C++ MonitorOptions, with the same environment variables. Start from
 * THREADVITALS_MONITOR_OPTIONS_INIT. Strings are copied, and a null one is the default. */
typedef struct threadvitals_monitor_options {
  size_t size;
  /* The default is "127.0.0.1:10074". Port 0 picks a free one; "" serves nothing. */
  const char* listen;
  const char* process;
  const char* dump_directory;
  double dump_interval_seconds;
  size_t max_dumps;
  /* 0 sends none. */
  int dump_signal;
  const char* web_config_file;
  int remote_diagnostics;
  int log_level;

  /* Each is called on a thread of its own, one call at a time, and may be null. Destroying the monitor
   * waits two seconds for a call, and then leaves it running. */
  void (*log_sink)(int level, const char* message, void* user_data);
  void (*on_incident)(const threadvitals_incident* incident, void* user_data);
  void* user_data;
  /* Names or numeric ids, separated by commas. */
  const char* allowed_users;
} threadvitals_monitor_options;

#define THREADVITALS_MONITOR_OPTIONS_INIT                                                                \
  {                                                                                                      \
    sizeof(threadvitals_monitor_options), NULL, NULL, NULL, 600.0, 50, THREADVITALS_ANY_SIGNAL, NULL, 0, \
        THREADVITALS_LOG_INFO, NULL, NULL, NULL, NULL                                                    \
  }

/* Null options are the defaults. Returns null for an invalid option: see threadvitals_last_error. Trouble
 * that is not the program's doing, such as a port that is taken, goes to threadvitals_monitor_error. */
THREADVITALS_EXPORT threadvitals_monitor* threadvitals_monitor_create(
    const threadvitals_monitor_options* options);
/* Records what has happened up to now before it returns. This and the next two accept null. */
THREADVITALS_EXPORT void threadvitals_monitor_destroy(threadvitals_monitor* monitor);
/* 0 if it serves nothing. */
THREADVITALS_EXPORT int threadvitals_monitor_port(const threadvitals_monitor* monitor);
/* What went wrong as it started; "" if nothing did. Valid as long as the monitor. */
THREADVITALS_EXPORT const char* threadvitals_monitor_error(const threadvitals_monitor* monitor);

typedef struct threadvitals_response {
  int status;
  const char* content_type;
  /* Further headers, each as "Name: value\r\n". */
  const char* headers;
  /* Any bytes, with a zero after them. */
  const char* body;
  size_t body_size;
} threadvitals_response;

/* As the C++ Monitor::handle: answers a GET such as "/metrics" for your own server, which must check who
 * asks. Returns one block for the caller to free(), or null if it fails. */
THREADVITALS_EXPORT threadvitals_response* threadvitals_monitor_handle(const threadvitals_monitor* monitor,
                                                                       const char* target);

/* These take a THREADVITALS_DUMP_ format, and return text for the caller to free(), or null if they fail. */

/* Every thread's stack, with files and lines unless `lines` is 0. It needs no monitor. */
THREADVITALS_EXPORT char* threadvitals_dump_threads(int format, int lines);
/* The dump of the incident that `on_incident` was given, during that call. */
THREADVITALS_EXPORT char* threadvitals_incident_dump(const threadvitals_incident* incident, int format);

#ifdef __cplusplus
}
#endif

#endif
