// The hangs of threads.cpp that C can have, for musl: hang_musl NAME. Each stays so until it is killed.
#define _GNU_SOURCE
#include <netdb.h>
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noipa))

pthread_mutex_t g_left, g_right, g_db, g_jobs;
pthread_rwlock_t g_catalog;
pthread_once_t g_codecs;
static pthread_cond_t more_jobs;
static pthread_barrier_t both_hold;
static sem_t permits;
static int listener;
static volatile int sink;

struct Start {
  const char* name;
  void (*body)(void);
};

OWN_FRAME static void* begin_thread(void* given) {
  const struct Start* start = given;
  prctl(PR_SET_NAME, start->name);
  start->body();
  return NULL;
}

static pthread_t start_thread(const char* name, void (*body)(void)) {
  struct Start* start = malloc(sizeof *start);
  *start = (struct Start){name, body};
  pthread_t thread;
  if (pthread_create(&thread, NULL, begin_thread, start) != 0) abort();
  return thread;
}

static void make_mutexes(int type, int protocol) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, type);
  pthread_mutexattr_setprotocol(&attributes, protocol);
  pthread_mutex_init(&g_left, &attributes);
  pthread_mutex_init(&g_right, &attributes);
  pthread_mutex_init(&g_db, &attributes);
}

// Each function does something after its last call, so that it keeps its frame.

OWN_FRAME void transfer(pthread_mutex_t* from, pthread_mutex_t* to) {
  pthread_mutex_lock(from);
  pthread_barrier_wait(&both_hold);
  sink = pthread_mutex_lock(to);
}
static void to_the_right(void) { transfer(&g_left, &g_right); }
static void to_the_left(void) { transfer(&g_right, &g_left); }

OWN_FRAME void use_database(void) { sink = pthread_mutex_lock(&g_db); }

OWN_FRAME void meet_and_use_database(void) {
  pthread_barrier_wait(&both_hold);
  use_database();
  sink = 1;
}

OWN_FRAME void write_report(void) {
  flockfile(stderr);
  meet_and_use_database();
}

OWN_FRAME void update_state(void) { sink = fprintf(stderr, "%d\n", sink); }
OWN_FRAME void load_codecs(void) { sink = pthread_once(&g_codecs, meet_and_use_database); }
OWN_FRAME void add_item(void) { sink = pthread_rwlock_wrlock(&g_catalog); }
OWN_FRAME void find_item(void) { sink = pthread_rwlock_rdlock(&g_catalog); }
OWN_FRAME void await_permit(void) { sink = sem_wait(&permits); }
OWN_FRAME void await_peer(void) { sink = pthread_barrier_wait(&both_hold); }
OWN_FRAME void rest(void) { sink = (int)sleep(100000); }
OWN_FRAME void on_signal(int number) { rest(), sink = number; }
OWN_FRAME void raise_signal(void) { sink = raise(SIGUSR1); }
OWN_FRAME void leave(void) { exit(sink); }

OWN_FRAME void wait_for_work(void) {
  pthread_mutex_lock(&g_jobs);
  while (pthread_cond_wait(&more_jobs, &g_jobs) == 0) continue;
}

OWN_FRAME void read_line(void) {
  int ends[2];
  char line[8];
  sink = pipe(ends) == 0 && fgets(line, sizeof line, fdopen(ends[0], "r")) != NULL;
}

OWN_FRAME void parse_forever(void) {
  for (char text[64];;) sink = snprintf(text, sizeof text, "%d %s", sink, "items");
}

OWN_FRAME void fetch_prices(void) { sink = sem_wait(&permits); }

OWN_FRAME void serve(void) {
  for (char request;;) {
    if (read(accept(listener, NULL, NULL), &request, 1) == 1) fetch_prices();
  }
}

// Once a line is read, twelve clients come for the four workers.
static void run_server(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr* name = (struct sockaddr*)&address;
  socklen_t size = sizeof address;
  listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, name, size) != 0 || listen(listener, 64) != 0 || getsockname(listener, name, &size) != 0)
    abort();
  for (int i = 0; i < 4; ++i) start_thread("worker", serve);
  if (getchar() == EOF) return;
  for (int i = 0; i < 12; ++i) {
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(client, name, size) != 0 || write(client, "?", 1) != 1) abort();
  }
}

// For a network namespace of its own, in which it is also the name server that never answers.
OWN_FRAME void resolve(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(53)};
  struct addrinfo* found;
  if (bind(socket(AF_INET, SOCK_DGRAM, 0), (struct sockaddr*)&address, sizeof address) != 0) abort();
  for (;;) sink = getaddrinfo("db.test", "80", NULL, &found);
}

OWN_FRAME void set_going(const char* name) {
  if (strcmp(name, "mutex") != 0 && strcmp(name, "convoy") != 0)
    make_mutexes(PTHREAD_MUTEX_RECURSIVE,
                 strcmp(name, "inheriting") == 0 ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
  pthread_mutex_lock(&g_db);

  if (strcmp(name, "mutex") == 0 || strcmp(name, "recursive") == 0 || strcmp(name, "inheriting") == 0) {
    start_thread("left", to_the_right);
    start_thread("right", to_the_left);
  } else if (strcmp(name, "convoy") == 0) {
    for (int i = 0; i < 12; ++i) start_thread("worker", use_database);
  } else if (strcmp(name, "join") == 0) {
    pthread_join(start_thread("flusher", use_database), NULL);
  } else if (strcmp(name, "stdio") == 0) {
    start_thread("reporter", write_report);
    await_peer();
    update_state();
  } else if (strcmp(name, "once") == 0) {
    start_thread("loader", load_codecs);
    await_peer();
    load_codecs();
  } else if (strcmp(name, "rwlock") == 0) {
    add_item();
    start_thread("reader", find_item);
  } else if (strcmp(name, "server") == 0) {
    run_server();
  } else if (strcmp(name, "resolve") == 0) {
    resolve();
  } else if (strcmp(name, "spin") == 0) {
    start_thread("parser", parse_forever);
  } else {
    // Each thread has the name of a function that it waits in.
    signal(SIGUSR1, on_signal);
    atexit(rest);
    start_thread("wait_for_work", wait_for_work);
    start_thread("await_permit", await_permit);
    start_thread("await_peer", await_peer);
    start_thread("read_line", read_line);
    start_thread("raise_signal", raise_signal);
    start_thread("leave", leave);
  }
  sink = 1;
}

int main(int count, char** arguments) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  pthread_barrier_init(&both_hold, NULL, 2);
  sem_init(&permits, 0, 0);
  set_going(arguments[count - 1]);
  for (;;) pause();
}
