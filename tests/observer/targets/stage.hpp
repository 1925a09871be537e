#pragma once

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

// What the target programs share. Each starts its threads, prints "ready" once they have all taken their
// names, and ends when its standard input does. A thread takes its name just before its last call.

namespace stage {

inline std::atomic<int> unnamed{0};

inline pthread_t start(void (*body)()) {
  ++unnamed;
  pthread_t thread{};
  const auto run = [](void* function) -> void* {
    reinterpret_cast<void (*)()>(function)();
    return nullptr;
  };
  if (::pthread_create(&thread, nullptr, run, reinterpret_cast<void*>(body)) != 0) std::abort();
  return thread;
}

inline void take_name(const char* name) {
  ::prctl(PR_SET_NAME, name);
  --unnamed;
}

inline void await_names() {
  while (unnamed != 0) ::sched_yield();
}

/// Returns at the end of standard input.
inline void announce_and_wait() {
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  await_names();
  std::puts("ready");
  std::fflush(stdout);
  for (char byte = 0; ::read(STDIN_FILENO, &byte, 1) > 0;) {
  }
}

/// Never true, but the compiler must keep the code after a wait.
inline volatile bool over = false;

}  // namespace stage
