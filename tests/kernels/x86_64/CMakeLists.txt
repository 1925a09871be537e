add_executable(guarded guarded.cpp)
threadvitals_compile_options(guarded)
target_compile_options(guarded PRIVATE -O0 -g)
target_link_libraries(guarded PRIVATE threadvitals::threadvitals)

add_test(NAME kernel_x86_64 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/boot.sh ${PROJECT_BINARY_DIR})
set_tests_properties(kernel_x86_64 PROPERTIES TIMEOUT 1800 LABELS heavy)
