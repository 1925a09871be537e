# The process that is observed: with only the core library, and with a Monitor.
add_library(crowd_threads OBJECT crowd/main.cpp crowd/spinner.cpp)
threadvitals_compile_options(crowd_threads)
target_link_libraries(crowd_threads PUBLIC threadvitals::core)
add_executable(crowd $<TARGET_OBJECTS:crowd_threads>)
target_link_libraries(crowd PRIVATE threadvitals::core)
add_executable(crowd_with_monitor crowd/monitor.cpp $<TARGET_OBJECTS:crowd_threads>)
threadvitals_compile_options(crowd_with_monitor)
target_link_libraries(crowd_with_monitor PRIVATE threadvitals::threadvitals)

add_library(bench_observed STATIC observed.cpp)
threadvitals_compile_options(bench_observed)
target_link_libraries(bench_observed PUBLIC threadvitals_test_support threadvitals_source)
add_dependencies(bench_observed crowd crowd_with_monitor threadvitals_agent)

foreach(name disturbance dump formats history idle_watch quiet_fleet scale scrape)
  threadvitals_benchmark(${name} SOURCES ${name}.cpp LIBRARIES bench_observed)
endforeach()
threadvitals_benchmark(rejection SOURCES rejection.cpp LIBRARIES bench_observed threadvitals_watch threadvitals::core)
