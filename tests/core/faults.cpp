#include "core/faults.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <new>

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                              void* argument) noexcept {
  static const auto real = reinterpret_cast<decltype(&pthread_create)>(::dlsym(RTLD_NEXT, "pthread_create"));
  return threadvitals::test::threads_refused ? EAGAIN : real(thread, attributes, start, argument);
}

// Tests fork while pools run, and then start new threads.
extern "C" const char* __tsan_default_options() { return "die_after_fork=0:halt_on_error=1"; }

void* operator new(std::size_t size, std::align_val_t alignment) {
  using namespace threadvitals::test;
  void* memory = nullptr;
  // Relaxed, so that it hides no race from ThreadSanitizer.
  if (allocations.fetch_add(1, std::memory_order_relaxed) >=
          allocation_limit.load(std::memory_order_relaxed) ||
      ::posix_memalign(&memory, static_cast<std::size_t>(alignment), std::max<std::size_t>(size, 1)) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}
void* operator new(std::size_t size) {
  return operator new (size, std::align_val_t{alignof(std::max_align_t)});
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(size);
} catch (const std::bad_alloc&) {
  return nullptr;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
