// What the C functions of both libraries share. Not for applications.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <exception>
#include <stdexcept>
#include <string>

#include <threadvitals/detail/export.h>

namespace threadvitals::detail {

/// Sets what threadvitals_last_error returns on this thread.
THREADVITALS_EXPORT void set_last_error(const char* text) noexcept;

/// Runs `body` with cancellation held off. False, with the last error set, if it throws.
template <class Body>
bool called_from_c(Body body) noexcept {
  int cancellation = PTHREAD_CANCEL_ENABLE;
  ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
  bool done = false;
  try {
    body();
    done = true;
  } catch (const std::exception& error) {
    set_last_error(error.what());
  } catch (...) {
    set_last_error("threadvitals: an unknown exception");
  }
  ::pthread_setcancelstate(cancellation, nullptr);
  return done;
}

/// `defaults`, overlaid with as many fields as the caller's version of the struct has.
/// `first_size` is that of its first version, and `initialiser` the macro that sets its `size`.
template <class Options>
Options options_from_c(const Options* given, Options defaults, std::size_t first_size,
                       const char* initialiser) {
  if (given == nullptr) return defaults;
  if (given->size < first_size || given->size > sizeof defaults) {
    throw std::invalid_argument("threadvitals: the options' size is " + std::to_string(given->size) +
                                ", and this library's is " + std::to_string(sizeof defaults) +
                                ". Start from " + initialiser + ", with headers no newer than the library");
  }
  std::memcpy(&defaults, given, given->size);
  return defaults;
}

/// Infinity means never, as does anything else above a century.
inline std::chrono::nanoseconds duration_from_c(double seconds, const char* field) {
  if (!(seconds >= 0)) {
    throw std::invalid_argument(std::string("threadvitals: ") + field + " must be a number of 0 or more");
  }
  const std::chrono::duration<double> century = std::chrono::years(100);
  return std::chrono::ceil<std::chrono::nanoseconds>(
      std::min(std::chrono::duration<double>(seconds), century));
}

}  // namespace threadvitals::detail
