threadvitals_test(diagnose SOURCES locks_test.cpp pools_test.cpp LIBRARIES threadvitals_diagnose)
