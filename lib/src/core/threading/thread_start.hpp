#pragma once

#include <pthread.h>

#include <csignal>
#include <cstddef>

namespace threadvitals::pool {

/// Starts a thread with every signal blocked. A `stack_size` of 0 is the system's. Returns an errno value.
inline int start_masked_thread(pthread_t& thread, std::size_t stack_size, void* (*main)(void*),
                               void* argument) noexcept {
  pthread_attr_t attributes;
  if (const int error = ::pthread_attr_init(&attributes)) return error;
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = stack_size == 0 ? 0 : ::pthread_attr_setstacksize(&attributes, stack_size);
  if (error == 0) error = ::pthread_create(&thread, &attributes, main, argument);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  ::pthread_attr_destroy(&attributes);
  return error;
}

}  // namespace threadvitals::pool
