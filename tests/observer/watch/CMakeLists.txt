threadvitals_test(
  watch
  SOURCES history_test.cpp inferred_pools_test.cpp observer_test.cpp parts_test.cpp scanner_test.cpp
          scheduler_test.cpp sharing_test.cpp thread_table_test.cpp wait_tracker_test.cpp
  LIBRARIES threadvitals_watch threadvitals::core)
