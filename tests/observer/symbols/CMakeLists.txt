# Debug information would spell out its types, which is as costly as demangling them.
threadvitals_dump_target(long_names ../targets/long_names.cpp -O0 -g0)

threadvitals_dump_target(half_exported ../targets/half_exported.c -O0)
target_link_options(half_exported PRIVATE -rdynamic)

add_executable(lines_host ../targets/lines_host.cpp)
threadvitals_compile_options(lines_host)
target_compile_options(lines_host PRIVATE -O0 -g)
target_link_libraries(lines_host PRIVATE threadvitals::threadvitals)

threadvitals_test(
  symbols
  SOURCES bad_files_test.cpp demangle_test.cpp helper_test.cpp lines_host_test.cpp mini_debug_info_test.cpp
          names_test.cpp perf_map_test.cpp symbol_table_test.cpp
          ${PROJECT_SOURCE_DIR}/lib/src/observer/symbols/helper/confinement.cpp
  LIBRARIES threadvitals_snapshot ${CMAKE_DL_LIBS}
  DEPENDS dump_targets lines_host threadvitals_agent)
target_compile_definitions(symbols_test PRIVATE THREADVITALS_HELPER="$<TARGET_FILE:threadvitals_symbols_helper>")
# Its own debug information is the large sample that the helper reads.
target_compile_options(symbols_test PRIVATE -g)
