threadvitals_test(
  base
  SOURCES file_test.cpp log_test.cpp
  LIBRARIES threadvitals_base)
