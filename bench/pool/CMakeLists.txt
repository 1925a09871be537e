find_package(TBB REQUIRED)

threadvitals_benchmark(pool SOURCES pool.cpp LIBRARIES threadvitals::core threadvitals_test_support TBB::tbb)
threadvitals_benchmark(probe SOURCES probe.cpp LIBRARIES threadvitals::core PkgConfig::threadvitals_prometheus)
