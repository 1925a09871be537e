# The cross build has the programs, and the native build has the tests that make and run them.
if(CMAKE_CROSSCOMPILING AND THREADVITALS_PROCESSOR STREQUAL aarch64)
  threadvitals_test(
    emulated
    SOURCES emulated_test.cpp ../../system/core_crashes_test.cpp
    LIBRARIES threadvitals_render
    DEPENDS ailing crashing hangs leaf_callers restless threadvitals_agent waits_named)
  threadvitals_test(musl SOURCES ../../system/musl_test.cpp LIBRARIES threadvitals_render DEPENDS threadvitals_agent)
elseif(THREADVITALS_HEAVY_TESTS)
  add_test(NAME aarch64_build COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build.sh)
  set_tests_properties(aarch64_build PROPERTIES FIXTURES_SETUP aarch64 COST 1000 TIMEOUT 3000 LABELS heavy)
  add_test(NAME kernel_aarch64 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/boot.sh)
  set_tests_properties(kernel_aarch64 PROPERTIES FIXTURES_REQUIRED aarch64 COST 900 TIMEOUT 1800 LABELS heavy)
endif()
