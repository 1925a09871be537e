threadvitals_component(
  runtimes
  SOURCES interpreter.cpp python/cpython.cpp python/layout.cpp python/objects.cpp python/threads.cpp
  USES model source unwind
  LIBRARIES utf8::cpp)
