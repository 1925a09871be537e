// A program whose second thread crashes once a line is read: crashing fault|abort|overflow|call. With "clock"
// it spins, and with "lock" it waits for the main thread's lock. "fork" is the same in a child, which has
// that lock from before the fork.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char* mode;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int* volatile bad_pointer = (int*)16;
static void (*volatile bad_function)(void);
static volatile int go_on = 1;

__attribute__((noinline)) static int recurse(int depth) {
  volatile char frame[1000] = {0};
  return go_on ? recurse(depth + 1) + frame[0] : 0;
}

__attribute__((noinline)) static void parse_order(void) {
  if (strcmp(mode, "fault") == 0) *bad_pointer = 1;
  if (strcmp(mode, "abort") == 0) abort();
  if (strcmp(mode, "overflow") == 0) recurse(0);
  if (strcmp(mode, "call") == 0) bad_function();
  // The coarse clock is the vDSO's own code on any machine.
  for (struct timespec now; strcmp(mode, "clock") == 0;) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  pthread_mutex_lock(&lock);
}

static void* serve(void* unused) {
  printf("%d\n", getpid());
  fflush(stdout);
  getchar();
  parse_order();
  return unused;
}

int main(int count, char** arguments) {
  mode = arguments[count - 1];
  pthread_mutex_lock(&lock);
  if (strcmp(mode, "fork") == 0 && fork() != 0) return wait(NULL) < 0;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  pthread_t thread;
  pthread_create(&thread, NULL, serve, NULL);
  while (go_on) pause();
  return 0;
}
