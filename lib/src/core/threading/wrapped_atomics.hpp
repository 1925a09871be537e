// Shows core's synchronisation to ThreadSanitizer, in a program that is built with it although core is not.
//
// The sanitizer sees such a library's locks, allocations and copies, but not its atomic operations, and so it
// reports races that those rule out. Some of them are inside the standard library's templates, such as
// shared_ptr and stop_token, where no annotation can be written. So the build includes this file first in
// each of core's, and it wraps the compiler's built-ins, which all of them use. Without the sanitizer, an
// operation costs one more test of a constant.
//
// A `ledger::Word` is left out. Workers write the same ones for every task, which would order all tasks, and
// hide the program's own races between them.
#pragma once

#include "core/threading/race_detector.hpp"

namespace threadvitals::race_detector {

template <class Value>
[[gnu::always_inline]] inline Value acquired(Value value, const volatile void* address, int order) noexcept {
  if (order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE) acquire(address);
  return value;
}

}  // namespace threadvitals::race_detector

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#define THREADVITALS_EXCHANGE(builtin, address, order, ...) \
  ::threadvitals::race_detector::acquired(                  \
      (builtin)(::threadvitals::race_detector::release(address, order), __VA_ARGS__), address, order)

#define __atomic_load_n(at, order) \
  ::threadvitals::race_detector::acquired((__atomic_load_n)(at, order), at, order)
#define __atomic_store_n(at, value, order) \
  (__atomic_store_n)(::threadvitals::race_detector::release(at, order), value, order)
#define __atomic_exchange_n(at, value, order) \
  THREADVITALS_EXCHANGE(__atomic_exchange_n, at, order, value, order)
#define __atomic_fetch_add(at, value, order) \
  THREADVITALS_EXCHANGE(__atomic_fetch_add, at, order, value, order)
#define __atomic_fetch_sub(at, value, order) \
  THREADVITALS_EXCHANGE(__atomic_fetch_sub, at, order, value, order)
#define __atomic_add_fetch(at, value, order) \
  THREADVITALS_EXCHANGE(__atomic_add_fetch, at, order, value, order)
#define __atomic_sub_fetch(at, value, order) \
  THREADVITALS_EXCHANGE(__atomic_sub_fetch, at, order, value, order)
#define __atomic_compare_exchange_n(at, expected, value, weak, order, on_failure) \
  THREADVITALS_EXCHANGE(__atomic_compare_exchange_n, at, order, expected, value, weak, order, on_failure)
#define __atomic_compare_exchange(at, expected, value, weak, order, on_failure) \
  THREADVITALS_EXCHANGE(__atomic_compare_exchange, at, order, expected, value, weak, order, on_failure)
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
