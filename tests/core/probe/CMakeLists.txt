threadvitals_test(
  probe
  SOURCES ../faults.cpp probe_test.cpp spare_block_test.cpp
  LIBRARIES threadvitals::core ${CMAKE_DL_LIBS})
threadvitals_test(paced_clock SOURCES paced_clock_test.cpp LIBRARIES threadvitals_ledger_writer)
target_include_directories(paced_clock_test PRIVATE ${PROJECT_SOURCE_DIR}/lib/include)
