threadvitals_test(reporting SOURCES log_test.cpp LIBRARIES threadvitals::core)
