threadvitals_test(
  unwind
  SOURCES ${THREADVITALS_PROCESSOR}/machine_code_test.cpp shapes_test.cpp
  LIBRARIES threadvitals_snapshot ${CMAKE_DL_LIBS}
  DEPENDS dump_targets)

if(THREADVITALS_HEAVY_TESTS)
  threadvitals_test(unwind_servers SOURCES servers_test.cpp LIBRARIES threadvitals_snapshot LABELS heavy)
endif()
