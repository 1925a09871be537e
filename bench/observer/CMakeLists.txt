threadvitals_benchmark(dump SOURCES dump.cpp LIBRARIES threadvitals_test_support DEPENDS threadvitals_agent)
threadvitals_benchmark(idle_watch SOURCES idle_watch.cpp LIBRARIES threadvitals_test_support threadvitals_proc
                       DEPENDS threadvitals_agent)
