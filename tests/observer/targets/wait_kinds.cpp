// A thread in each kind of wait, and each kind of lock that has an owner.

#include <arpa/inet.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <ctime>
#include <initializer_list>

#include "stage.hpp"

struct Accounts {
  long total;
  pthread_mutex_t first, second;
} g_accounts;
pthread_mutex_t g_self, g_abandoned, g_robust, g_inheriting;
pthread_mutex_t g_recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
pthread_rwlock_t g_written = PTHREAD_RWLOCK_INITIALIZER, g_read = PTHREAD_RWLOCK_INITIALIZER;

namespace {

pthread_barrier_t both_locked;
pthread_t holder;
int listener = -1, client = -1, quiet_pipe[2];

timespec tomorrow() { return {.tv_sec = std::time(nullptr) + 86400, .tv_nsec = 0}; }

void cross(const char* name, pthread_mutex_t* held, pthread_mutex_t* wanted) {
  ::pthread_mutex_lock(held);
  ::pthread_barrier_wait(&both_locked);
  stage::take_name(name);
  ::pthread_mutex_lock(wanted);
}

void hold() {
  for (pthread_mutex_t* mutex : {&g_robust, &g_inheriting, &g_recursive, &g_recursive})
    ::pthread_mutex_lock(mutex);
  ::pthread_rwlock_wrlock(&g_written);
  ::pthread_rwlock_rdlock(&g_read);
  stage::take_name("holder");
  while (!stage::over) ::pause();
}

void prepare() {
  ::pthread_barrier_init(&both_locked, nullptr, 2);
  pthread_mutexattr_t robust, inheriting;
  ::pthread_mutexattr_init(&robust);
  ::pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
  ::pthread_mutex_init(&g_robust, &robust);
  ::pthread_mutexattr_init(&inheriting);
  ::pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
  ::pthread_mutex_init(&g_inheriting, &inheriting);

  sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  listener = ::socket(AF_INET, SOCK_STREAM, 0);
  client = ::socket(AF_INET, SOCK_STREAM, 0);
  if (::bind(listener, generic, size) != 0 || ::listen(listener, 1) != 0 ||
      ::getsockname(listener, generic, &size) != 0 || ::connect(client, generic, size) != 0 ||
      ::accept(listener, nullptr, nullptr) < 0 || ::pipe(quiet_pipe) != 0) {
    std::abort();
  }
}

}  // namespace

#define THREAD(name, ...)   \
  stage::start([] {         \
    stage::take_name(name); \
    __VA_ARGS__;            \
    std::abort();           \
  })

int main() {
  prepare();
  holder = stage::start(hold);
  ::pthread_join(stage::start([] { ::pthread_mutex_lock(&g_abandoned), stage::take_name("quitter"); }),
                 nullptr);
  stage::await_names();

  stage::start([] { cross("cross-1", &g_accounts.first, &g_accounts.second); });
  stage::start([] { cross("cross-2", &g_accounts.second, &g_accounts.first); });
  THREAD("self", ::pthread_mutex_lock(&g_self), ::pthread_mutex_lock(&g_self));
  THREAD("orphan", ::pthread_mutex_lock(&g_abandoned));
  THREAD("recursive", ::pthread_mutex_lock(&g_recursive));
  THREAD("robust", ::pthread_mutex_lock(&g_robust));
  THREAD("inheriting", ::pthread_mutex_lock(&g_inheriting));
  THREAD("timed", const timespec limit = tomorrow(); ::pthread_mutex_timedlock(&g_recursive, &limit));
  THREAD("reader", ::pthread_rwlock_rdlock(&g_written));
  THREAD("writer", ::pthread_rwlock_wrlock(&g_written));
  THREAD("behind-readers", ::pthread_rwlock_wrlock(&g_read));
  THREAD("joiner", ::pthread_join(holder, nullptr));
  THREAD("condition", pthread_mutex_t mutex{}; pthread_cond_t never{}; ::pthread_mutex_lock(&mutex);
         while (!stage::over)::pthread_cond_wait(&never, &mutex));
  THREAD("semaphore", sem_t never; ::sem_init(&never, 0, 0); ::sem_wait(&never));
  THREAD("sleep", ::sleep(86400));
  THREAD("recv", char byte; ::recv(client, &byte, 1, 0));
  THREAD("accept", ::accept(listener, nullptr, nullptr));
  THREAD("poll", pollfd one{quiet_pipe[0], POLLIN, 0}; ::poll(&one, 1, 86'400'000));
  THREAD("epoll", const int set = ::epoll_create1(0); epoll_event event;
         while (!stage::over)::epoll_wait(set, &event, 1, -1));
  stage::announce_and_wait();
  ::_exit(0);
}
