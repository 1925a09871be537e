add_library(threadvitals_test_support STATIC child.cpp)
threadvitals_compile_options(threadvitals_test_support)
target_include_directories(threadvitals_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(threadvitals_test_support PUBLIC Threads::Threads)
target_compile_definitions(
  threadvitals_test_support PUBLIC THREADVITALS_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                   THREADVITALS_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_library(threadvitals_test_main STATIC main.cpp)
threadvitals_compile_options(threadvitals_test_main)
target_compile_options(threadvitals_test_main PRIVATE -O0)
target_compile_definitions(threadvitals_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(threadvitals_test_main PUBLIC doctest::doctest threadvitals_test_support)
