find_package(doctest REQUIRED)

add_subdirectory(support)

# The tests that `scripts/test --all` also builds and runs under each sanitizer. They have the label `sanitized`.
set(sanitized_tests ledger options reporting pool probe group base incident watch snapshot http monitor agent)
add_custom_target(sanitized_test_programs)

# A doctest program <name>_test, run by CTest as <name>. A folder's tests share one program, because
# the project's presets compile each target as a single unit.
function(threadvitals_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;DEPENDS;LABELS")
  add_executable(${name}_test ${arg_SOURCES})
  threadvitals_compile_options(${name}_test)
  # Test bodies are long and run once: optimising them costs more than it saves.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE threadvitals_test_main ${arg_LIBRARIES})
  if(arg_DEPENDS)
    add_dependencies(${name}_test ${arg_DEPENDS})
  endif()
  add_test(NAME ${name} COMMAND ${name}_test)
  if(name IN_LIST sanitized_tests)
    list(APPEND arg_LABELS sanitized)
    add_dependencies(sanitized_test_programs ${name}_test)
  endif()
  # Some programs under test crash on purpose, and a host that calls exit leaves its Monitor's threads unjoined.
  set(sanitizer_options "TSAN_OPTIONS=handle_segv=0:report_thread_leaks=0;ASAN_OPTIONS=handle_segv=0")
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 LABELS "${arg_LABELS}" ENVIRONMENT "${sanitizer_options}")
endfunction()

add_subdirectory(ledger)
add_subdirectory(core)
if(THREADVITALS_CORE_ONLY)
  return()
endif()

foreach(folder observer monitor agent system adapters manual linking deploy page packages kernels fuzz)
  add_subdirectory(${folder})
endforeach()

# Never built: it puts the sources that no other target has among the compile commands, for clang-tidy.
add_library(built_elsewhere OBJECT EXCLUDE_FROM_ALL ../examples/quickstart/main.cpp
                                                    ../lib/src/observer/unwind/unwinder_absent.cpp)
threadvitals_compile_options(built_elsewhere)
target_link_libraries(built_elsewhere PRIVATE threadvitals::threadvitals threadvitals_unwind)
