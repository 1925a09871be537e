find_package(SQLite3 REQUIRED)

threadvitals_benchmark(group SOURCES group.cpp LIBRARIES threadvitals::core)
threadvitals_benchmark(replay SOURCES replay.cpp LIBRARIES threadvitals::core threadvitals_test_support SQLite::SQLite3)
target_include_directories(bench_replay PRIVATE ${PROJECT_SOURCE_DIR}/examples)
