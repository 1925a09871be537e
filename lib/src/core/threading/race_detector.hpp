// Tells ThreadSanitizer of an order that it cannot see, if the program has it. It includes nothing, because
// wrapped_atomics.hpp must come before the standard library.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace threadvitals::race_detector {

/// What a thread did before a `release` happens before what another does after a later `acquire` there.
[[gnu::always_inline]] inline void acquire(const volatile void* address) noexcept {
  if (&__tsan_acquire != nullptr) [[unlikely]]
    __tsan_acquire(const_cast<void*>(address));
}

/// Call it before a std::stop_callback is destroyed. libstdc++ skips its wait for the callback if this thread
/// has the id of the one that ran it, which may be a thread that has ended, and whose id was used again.
template <class StopCallback>
void acquire_stop_callback(const StopCallback& callback) noexcept {
  for (unsigned offset = 0; offset < sizeof callback; offset += sizeof(int))
    acquire(reinterpret_cast<const char*>(&callback) + offset);
}

/// Returns the address.
template <class Object>
[[gnu::always_inline]] inline Object* release(Object* address, int order = __ATOMIC_RELEASE) noexcept {
  if (order >= __ATOMIC_RELEASE && &__tsan_release != nullptr) [[unlikely]]
    __tsan_release(const_cast<void*>(static_cast<const volatile void*>(address)));
  return address;
}

}  // namespace threadvitals::race_detector
