add_custom_target(benchmarks)

# A program bench_<name> that prints a table. `scripts/bench <name>` builds and runs it.
function(threadvitals_benchmark name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;DEPENDS")
  add_executable(bench_${name} ${arg_SOURCES})
  threadvitals_compile_options(bench_${name})
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/bench)
  target_link_libraries(bench_${name} PRIVATE Threads::Threads ${arg_LIBRARIES})
  if(arg_DEPENDS)
    add_dependencies(bench_${name} ${arg_DEPENDS})
  endif()
  add_dependencies(benchmarks bench_${name})
  set_property(GLOBAL APPEND PROPERTY threadvitals_benchmarks ${name})
endfunction()

foreach(folder pool adapters group observer)
  add_subdirectory(${folder})
endforeach()

get_property(names GLOBAL PROPERTY threadvitals_benchmarks)
list(JOIN names "\n" names)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/names.txt "${names}")
