#include "scarcity.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>

namespace threadvitals::test {
namespace {

std::atomic<unsigned> failure_odds{0};
std::atomic<unsigned long> failures{0};
std::atomic<bool> threads_refused{false};
thread_local bool is_spared = false;

[[maybe_unused]] bool allocation_fails() {
  static std::atomic<std::uint64_t> calls{0};
  const unsigned one_in = failure_odds;
  if (one_in == 0 || is_spared) return false;
  std::uint64_t mixed = ++calls * 0x9e37'79b9'7f4a'7c15;
  mixed = (mixed ^ mixed >> 31) * 0xbf58'476d'1ce4'e5b9;
  if ((mixed >> 32) % one_in != 0) return false;
  ++failures;
  errno = ENOMEM;
  return true;
}

}  // namespace

void fail_allocations(unsigned one_in) {
  is_spared = true;
  failure_odds = one_in;
}

unsigned long failed_allocations() { return failures; }

void refuse_threads(bool refuse) { threads_refused = refuse; }

// A sanitizer has its own versions of these.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* block, std::size_t size);

void* malloc(std::size_t size) noexcept { return allocation_fails() ? nullptr : __libc_malloc(size); }

void* calloc(std::size_t count, std::size_t size) noexcept {
  return allocation_fails() ? nullptr : __libc_calloc(count, size);
}

void* realloc(void* block, std::size_t size) noexcept {
  return allocation_fails() ? nullptr : __libc_realloc(block, size);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
  static const auto real = reinterpret_cast<decltype(&pthread_create)>(::dlsym(RTLD_NEXT, "pthread_create"));
  return threads_refused ? EAGAIN : real(thread, attributes, body, argument);
}
}
#endif

}  // namespace threadvitals::test
