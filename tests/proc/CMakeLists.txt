threadvitals_test(proc SOURCES file_test.cpp parsing_test.cpp LIBRARIES threadvitals_proc)
