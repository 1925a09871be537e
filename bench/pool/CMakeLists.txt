find_package(TBB REQUIRED)

# The pool once more, with its timing compiled out. Preloading it stands in for threadvitals::core.
set(untimed options/validation pool/executor pool/executor_admission pool/task pool/task_queue pool/thread_pool
            pool/worker reporting/death_report reporting/label)
list(TRANSFORM untimed REPLACE ".+" "${PROJECT_SOURCE_DIR}/lib/src/core/\\0.cpp")
add_library(untimed_pool MODULE ${untimed})
threadvitals_compile_options(untimed_pool)
set_target_properties(untimed_pool PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                                              EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(untimed_pool PRIVATE ${PROJECT_SOURCE_DIR}/lib/include)
target_compile_definitions(untimed_pool PRIVATE THREADVITALS_UNTIMED)
target_compile_options(untimed_pool PRIVATE -fno-semantic-interposition)
target_link_libraries(untimed_pool PRIVATE threadvitals_ledger_writer)

threadvitals_benchmark(pool SOURCES pool.cpp LIBRARIES threadvitals::core threadvitals_test_support TBB::tbb
                       DEPENDS untimed_pool)
target_compile_definitions(bench_pool PRIVATE UNTIMED_POOL="$<TARGET_FILE:untimed_pool>")
threadvitals_benchmark(probe SOURCES probe.cpp LIBRARIES threadvitals::core PkgConfig::threadvitals_prometheus)
