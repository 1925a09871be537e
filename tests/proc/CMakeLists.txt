threadvitals_test(proc SOURCES cgroup_test.cpp file_test.cpp parsing_test.cpp LIBRARIES threadvitals_proc)
