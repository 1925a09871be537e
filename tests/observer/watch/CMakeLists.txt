threadvitals_test(
  watch
  SOURCES parts_test.cpp scanner_test.cpp thread_table_test.cpp
  LIBRARIES threadvitals_watch)
