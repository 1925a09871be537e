pkg_check_modules(threadvitals_exposer REQUIRED IMPORTED_TARGET prometheus-cpp-pull)

add_executable(monitor_host targets/host.cpp targets/scarcity.cpp)
add_executable(monitor_soak targets/soak.cpp)
foreach(program monitor_host monitor_soak)
  threadvitals_compile_options(${program})
  target_compile_options(${program} PRIVATE -O0)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/lib/src)
  target_link_libraries(${program} PRIVATE threadvitals::threadvitals)
endforeach()
add_library(monitor_plugin MODULE targets/plugin.cpp)
threadvitals_compile_options(monitor_plugin)
target_link_libraries(monitor_plugin PRIVATE threadvitals::threadvitals)
add_test(NAME monitor_soak COMMAND monitor_soak 12)

threadvitals_test(
  monitor
  SOURCES descriptors_test.cpp dump_test.cpp guest_test.cpp handle_test.cpp host_test.cpp incidents_test.cpp
          metrics_test.cpp options_test.cpp pools_file_test.cpp
  LIBRARIES threadvitals::threadvitals PkgConfig::threadvitals_exposer
  DEPENDS confined monitor_host monitor_plugin)
target_include_directories(monitor_test PRIVATE ${PROJECT_SOURCE_DIR}/lib/src)
target_compile_definitions(monitor_test PRIVATE THREADVITALS_LIBRARY="$<TARGET_FILE:threadvitals>"
                                                MONITOR_PLUGIN="$<TARGET_FILE:monitor_plugin>")
