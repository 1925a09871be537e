if(NOT THREADVITALS_HEAVY_TESTS)
  return()
endif()

find_program(THREADVITALS_CLANG NAMES clang++ clang++-14 REQUIRED)
set(THREADVITALS_FUZZ_OPTIMISATION 0 CACHE STRING "0 builds fastest; 1 pays off when fuzzing for minutes")
add_custom_target(fuzzers ALL)

# Never built: it puts the harnesses among the compile commands, for clang-tidy and editors.
add_library(fuzz_harnesses OBJECT EXCLUDE_FROM_ALL)
threadvitals_compile_options(fuzz_harnesses)
target_link_libraries(fuzz_harnesses PRIVATE threadvitals_render threadvitals_core)
target_include_directories(fuzz_harnesses PRIVATE ${PROJECT_SOURCE_DIR}/tests)

# The libFuzzer program fuzz_<name>, which calls the function <name> in <name>.cpp. Clang compiles it as one
# unit, whatever the project's compiler is, with only the files of lib/src that it needs: FILES, and the
# COMPONENTS less the files that match EXCEPT.
function(threadvitals_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCEPT" "FILES;COMPONENTS;OPTIONS")
  target_sources(fuzz_harnesses PRIVATE ${name}.cpp)

  set(files ${arg_FILES})
  foreach(component IN LISTS arg_COMPONENTS)
    get_target_property(sources threadvitals_${component} SOURCES)
    get_target_property(folder threadvitals_${component} SOURCE_DIR)
    list(TRANSFORM sources PREPEND ${folder}/)
    list(APPEND files ${sources})
  endforeach()
  if(arg_EXCEPT)
    list(FILTER files EXCLUDE REGEX ${arg_EXCEPT})
  endif()
  list(TRANSFORM files REPLACE ".+" "#include \"\\0\"")
  list(JOIN files "\n" includes)
  set(unit ${CMAKE_CURRENT_BINARY_DIR}/fuzz_${name}.cpp)
  configure_file(unit.cpp.in ${unit} @ONLY)

  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fuzz_${name})
  set(folders $<TARGET_PROPERTY:threadvitals_render,INCLUDE_DIRECTORIES> ${PROJECT_SOURCE_DIR}/lib/include
              ${PROJECT_SOURCE_DIR}/tests)
  add_custom_command(
    OUTPUT ${program}
    COMMAND ${THREADVITALS_CLANG} -std=c++20 -O${THREADVITALS_FUZZ_OPTIMISATION} -gline-tables-only -D_GLIBCXX_ASSERTIONS
            "-DTHREADVITALS_VERSION=\"${PROJECT_VERSION}\""
            -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all "-I$<JOIN:${folders},;-I>" -MD -MF
            ${unit}.d ${unit} -o ${program} ${arg_OPTIONS}
    DEPENDS ${unit}
    DEPFILE ${unit}.d
    COMMENT "Building the fuzzer ${name}"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(fuzzer_${name} DEPENDS ${program})
  add_dependencies(fuzzers fuzzer_${name})

  add_test(NAME fuzz_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${name} 4 -seed=1)
  set_tests_properties(fuzz_${name} PROPERTIES TIMEOUT 600 LABELS heavy)
endfunction()

set(proc observer/source/live/proc)
threadvitals_fuzzer(proc_text FILES observer/base/file.cpp ${proc}/file_locks.cpp ${proc}/maps.cpp ${proc}/socket_table.cpp
                                    ${proc}/task.cpp)
threadvitals_fuzzer(prologue FILES observer/unwind/x86_64/frame_depth.cpp observer/unwind/x86_64/instruction.cpp)
threadvitals_fuzzer(python_heap FILES observer/runtimes/python/layout.cpp observer/runtimes/python/objects.cpp
                                      observer/runtimes/python/threads.cpp)
threadvitals_fuzzer(
  pool_url
  FILES core/options/cgroup_quota.cpp core/options/parameter_key.cpp core/options/parameter_line.cpp
        core/options/parameter_text.cpp core/options/parameter_value.cpp core/options/parameters.cpp
        core/options/pool_options.cpp core/options/usable_cpus.cpp core/options/validation.cpp
        core/reporting/allow_agent.cpp core/reporting/label.cpp core/reporting/ledger_memory.cpp
  COMPONENTS ledger ledger_writer)
threadvitals_fuzzer(
  ledger_bytes
  FILES observer/base/file.cpp observer/base/own_thread.cpp observer/base/printable.cpp observer/model/spelling.cpp
  COMPONENTS ledger source snapshot
  EXCEPT "snapshot/[a-z_]+.cpp"
  # Tracing every comparison would take most of the time in a pass over a ring.
  OPTIONS -fno-sanitize-coverage=trace-cmp)
threadvitals_fuzzer(incident FILES observer/base/json_writer.cpp observer/base/printable.cpp
                    COMPONENTS model classify diagnose wording render EXCEPT metrics OPTIONS ${threadvitals_zlib_LINK_LIBRARIES})
threadvitals_fuzzer(
  core_bytes
  FILES observer/base/file.cpp observer/source/${THREADVITALS_PROCESSOR}/registers.cpp observer/symbols/elf_file.cpp
        observer/symbols/loaded_image.cpp
  COMPONENTS core_file
  OPTIONS ${threadvitals_zlib_LINK_LIBRARIES})
if(THREADVITALS_UNWIND_LIBRARY)
  threadvitals_fuzzer(
    stack_bytes
    FILES observer/base/file.cpp observer/base/fuse.cpp observer/base/own_thread.cpp observer/model/spelling.cpp
    COMPONENTS ledger source symbols unwind
    OPTIONS -lgcc_s ${THREADVITALS_UNWIND_LIBRARY} ${threadvitals_zlib_LINK_LIBRARIES} ${threadvitals_lzma_LINK_LIBRARIES}
            -idirafter ${THREADVITALS_UNWIND_HEADERS}
            ${THREADVITALS_IBERTY_LIBRARY} "-DTHREADVITALS_SYMBOLS_HELPER=\"threadvitals-symbols-${PROJECT_VERSION}\""
            "-DTHREADVITALS_BIN_TO_LIB=\"../lib\"")
endif()
