threadvitals_test(watch SOURCES incident_store_test.cpp log_test.cpp parts_test.cpp thread_table_test.cpp
                  LIBRARIES threadvitals_watch)
