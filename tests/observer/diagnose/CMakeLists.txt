threadvitals_test(diagnose SOURCES classify_test.cpp locks_test.cpp pools_test.cpp LIBRARIES threadvitals_wording)
