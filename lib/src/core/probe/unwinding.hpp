#pragma once

#include <cxxabi.h>
#include <dlfcn.h>
#include <pthread.h>

#include <cstdint>

/// Found this way only in a fully static program, where dlsym finds nothing. It is hidden so that no other
/// program comes to depend on a private symbol of glibc's.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const std::uint32_t _thread_db_pthread_cancelhandling[3];

namespace threadvitals::pool {

/// Where glibc keeps a thread's cancellation state, which it publishes for debuggers; 0 if it does not.
inline std::uint32_t cancel_state_offset() noexcept {
  // The field's size in bits, its number of elements, and its offset.
  const std::uint32_t* field = _thread_db_pthread_cancelhandling;
  if (field == nullptr)
    field = static_cast<const std::uint32_t*>(::dlsym(RTLD_DEFAULT, "_thread_db_pthread_cancelhandling"));
  if (field == nullptr) ::dlerror();
  return field != nullptr && field[0] == 32 ? field[2] : 0;
}

struct CancelStateField {
  const std::uint32_t offset = cancel_state_offset();
};

/// Looked up as the library loads, since dlsym takes the loader's lock. The priority puts that before the
/// globals of a program that links core statically.
[[gnu::init_priority(101)]] inline const CancelStateField cancel_state_field;

/// Tells why the destructors of the thread that made it are running, with no call into the runtimes.
/// Only that thread may ask, but any may call `is_own`.
class Unwinding {
 public:
  bool is_own() const noexcept { return thread_ == __builtin_thread_pointer(); }

  /// The same as std::uncaught_exceptions.
  int exceptions() const noexcept { return static_cast<int>(globals_->uncaught); }

  /// Whether pthread_exit or cancellation is unwinding the thread. A destructor has no other way to tell
  /// that from an ordinary return. Always false before glibc 2.34.
  bool exiting() const noexcept {
    constexpr int exiting_bit = 0x10;
    return (__atomic_load_n(cancel_state_, __ATOMIC_RELAXED) & exiting_bit) != 0;
  }

 private:
  /// `__cxa_eh_globals`, as the Itanium C++ ABI lays it out.
  struct [[gnu::may_alias]] ExceptionGlobals {
    void* caught;
    unsigned uncaught;
  };

  const void* thread_ = __builtin_thread_pointer();
  const ExceptionGlobals* globals_ = reinterpret_cast<const ExceptionGlobals*>(abi::__cxa_get_globals());
  static constexpr int unknown_state = 0;
  const int* cancel_state_ = cancel_state_field.offset != 0
                                 ? reinterpret_cast<const int*>(::pthread_self() + cancel_state_field.offset)
                                 : &unknown_state;
};

}  // namespace threadvitals::pool
