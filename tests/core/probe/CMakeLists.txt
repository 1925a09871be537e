threadvitals_test(
  probe
  SOURCES ../faults.cpp context_test.cpp kinds_test.cpp probe_test.cpp spare_block_test.cpp timing_test.cpp
  LIBRARIES threadvitals::core threadvitals_ledger ${CMAKE_DL_LIBS})
