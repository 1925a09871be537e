// Deadlocks through a join and a mutex.
#include <pthread.h>
#include <sys/prctl.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void* flush(void* unused) {
  pthread_mutex_lock(&mutex);
  return unused;
}

int main(void) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  pthread_t flusher;
  pthread_mutex_lock(&mutex);
  return pthread_create(&flusher, 0, flush, 0) || pthread_join(flusher, 0);
}
