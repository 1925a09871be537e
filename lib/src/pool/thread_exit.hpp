#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <cstdint>

namespace threadvitals::pool {

/// Where glibc keeps a thread's cancellation state, which it publishes for debuggers; 0 if it does not.
inline std::uint32_t cancel_state_offset() noexcept {
  // The field's size in bits, its number of elements, and its offset.
  const auto* field =
      static_cast<const std::uint32_t*>(::dlsym(RTLD_DEFAULT, "_thread_db_pthread_cancelhandling"));
  if (field == nullptr) ::dlerror();
  return field != nullptr && field[0] == 32 ? field[2] : 0;
}

/// Looked up as the library loads, since dlsym takes the loader's lock.
inline const std::uint32_t cancel_state_at = cancel_state_offset();

/// Whether pthread_exit or cancellation is unwinding the calling thread. A destructor has no other way to
/// tell that from an ordinary return. Always false before glibc 2.34.
inline bool thread_is_exiting() noexcept {
  constexpr int exiting_bit = 0x10;
  const auto* state = reinterpret_cast<const int*>(::pthread_self() + cancel_state_at);
  return cancel_state_at != 0 && (__atomic_load_n(state, __ATOMIC_RELAXED) & exiting_bit) != 0;
}

}  // namespace threadvitals::pool
