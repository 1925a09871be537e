threadvitals_test(options SOURCES options_test.cpp LIBRARIES threadvitals::core)
