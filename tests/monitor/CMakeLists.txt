pkg_check_modules(threadvitals_exposer REQUIRED IMPORTED_TARGET prometheus-cpp-pull)

threadvitals_test(
  monitor
  SOURCES dump_test.cpp guest_test.cpp incidents_test.cpp metrics_test.cpp options_test.cpp
  LIBRARIES threadvitals::threadvitals PkgConfig::threadvitals_exposer)
target_compile_definitions(monitor_test PRIVATE THREADVITALS_LIBRARY="$<TARGET_FILE:threadvitals>")
