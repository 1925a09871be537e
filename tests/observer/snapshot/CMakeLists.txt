threadvitals_test(
  snapshot
  SOURCES own_process_test.cpp
  LIBRARIES threadvitals_snapshot ${CMAKE_DL_LIBS}
  DEPENDS dump_targets)
threadvitals_test(
  pool_source
  SOURCES pools/other_process_test.cpp pools/own_process_test.cpp
  LIBRARIES threadvitals::core threadvitals_snapshot
  DEPENDS ledger_target)
