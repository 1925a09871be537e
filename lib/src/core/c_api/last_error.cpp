#include <cstdlib>
#include <cstring>

#include <threadvitals/threadvitals.h>
#include <threadvitals/detail/c_boundary.hpp>

namespace {

// Core's thread-local data has to fit in the little room that glibc keeps for libraries loaded by dlopen, so
// the text is on the heap. A key frees it, since a thread_local object would be dead in an atexit handler.
struct ErrorKey {
  pthread_key_t key{};
  const bool made = ::pthread_key_create(&key, std::free) == 0;
};

const ErrorKey& error_key() noexcept {
  static const ErrorKey key;
  return key;
}

thread_local bool has_failed = false;

}  // namespace

void threadvitals::detail::set_last_error(const char* text) noexcept {
  has_failed = true;
  const auto& [key, made] = error_key();
  if (!made) return;
  std::free(::pthread_getspecific(key));
  char* copy = ::strdup(text);
  if (::pthread_setspecific(key, copy) != 0) std::free(copy);
}

const char* threadvitals_last_error(void) {
  if (!has_failed) return "";
  const auto& [key, made] = error_key();
  const void* text = made ? ::pthread_getspecific(key) : nullptr;
  return text != nullptr ? static_cast<const char*>(text) : "threadvitals: out of memory";
}
