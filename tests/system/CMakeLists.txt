# Builds <target>_stripped beside a program.
function(add_stripped_copy target)
  add_custom_command(
    TARGET ${target}
    POST_BUILD
    COMMAND ${CMAKE_STRIP} -o $<TARGET_FILE:${target}>_stripped $<TARGET_FILE:${target}>)
endfunction()

if(TARGET dump_targets)
  threadvitals_test(
    dump_command
    SOURCES dump_command_test.cpp
    LIBRARIES threadvitals_snapshot
    DEPENDS threadvitals_agent dump_targets)
endif()

add_executable(ailing targets/ailing/locks.cpp targets/ailing/main.cpp targets/ailing/pools.cpp)
threadvitals_compile_options(ailing)
target_link_libraries(ailing PRIVATE threadvitals::threadvitals)
add_stripped_copy(ailing)

# Optimised as a service is, whatever the preset's flags are.
add_executable(hangs targets/hangs/main.cpp targets/hangs/pools.cpp targets/hangs/processes.cpp
                     targets/hangs/threads.cpp)
threadvitals_compile_options(hangs)
target_compile_options(hangs PRIVATE -O2)
target_link_libraries(hangs PRIVATE threadvitals::core)
add_stripped_copy(hangs)

if(TARGET dump_targets)
  threadvitals_test(
    hangs
    SOURCES evidence_test.cpp hangs_test.cpp text_test.cpp
    LIBRARIES threadvitals_source
    DEPENDS hangs threadvitals_agent dump_targets)
  threadvitals_test(
    look_alikes
    SOURCES look_alikes_test.cpp
    LIBRARIES threadvitals_watch
    DEPENDS hangs threadvitals_agent)
  threadvitals_test(top SOURCES top_test.cpp DEPENDS agent_service confined hangs threadvitals_agent)
  if(THREADVITALS_HEAVY_TESTS)
    threadvitals_test(
      pprof
      SOURCES pprof_test.cpp
      LIBRARIES threadvitals_render
      DEPENDS hangs threadvitals_agent
      LABELS heavy)
  endif()
endif()

if(TARGET dump_targets)
  threadvitals_dump_target(crashing targets/crashing.c -O1)
  threadvitals_dump_target(crashing_without_id targets/crashing.c -O1)
  target_link_options(crashing_without_id PRIVATE LINKER:--build-id=none)
  threadvitals_test(
    core_file
    SOURCES core_crashes_test.cpp core_files_test.cpp
    LIBRARIES threadvitals_render
    DEPENDS ailing crashing crashing_without_id hangs threadvitals_agent)
  if(THREADVITALS_HEAVY_TESTS)
    threadvitals_test(
      core_hangs
      SOURCES core_hangs_test.cpp
      LIBRARIES threadvitals_render
      DEPENDS ailing crashing hangs ledger_target threadvitals_agent waits_named waits_nameless
      LABELS heavy)
    threadvitals_test(
      names
      SOURCES debuginfod_test.cpp runtime_names_test.cpp
      LIBRARIES threadvitals_snapshot threadvitals_render
      DEPENDS crashing hang_rust threadvitals_agent
      LABELS heavy)
  endif()
endif()

if(THREADVITALS_HEAVY_TESTS)
  find_program(THREADVITALS_RUSTC rustc REQUIRED)
  find_program(THREADVITALS_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
  set(bank ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bank)
  add_custom_command(
    OUTPUT ${bank}
    COMMAND ${THREADVITALS_RUSTC} -O -o ${bank} ${CMAKE_CURRENT_SOURCE_DIR}/targets/hangs/bank.rs
    DEPENDS targets/hangs/bank.rs)
  add_custom_command(
    OUTPUT ${bank}_v0
    COMMAND ${THREADVITALS_RUSTC} -C symbol-mangling-version=v0 -o ${bank}_v0
            ${CMAKE_CURRENT_SOURCE_DIR}/targets/hangs/bank.rs
    DEPENDS targets/hangs/bank.rs)
  add_custom_target(hang_rust DEPENDS ${bank} ${bank}_v0)

  find_package(absl REQUIRED)
  add_executable(hang_abseil targets/hangs/abseil.cpp)
  threadvitals_compile_options(hang_abseil)
  target_link_libraries(hang_abseil PRIVATE absl::synchronization Threads::Threads)

  threadvitals_test(
    runtime_hangs
    SOURCES runtime_hangs_test.cpp
    DEPENDS hang_abseil hang_rust hangs threadvitals_agent
    LABELS heavy)
  target_compile_definitions(runtime_hangs_test PRIVATE THREADVITALS_PYTHON="${THREADVITALS_PYTHON}")
  add_test(NAME other_libraries COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/other_libraries.sh ${PROJECT_BINARY_DIR}/other)
  set_tests_properties(other_libraries PROPERTIES FIXTURES_SETUP other_libraries LABELS heavy TIMEOUT 1200)
  set_tests_properties(runtime_hangs PROPERTIES FIXTURES_REQUIRED other_libraries)

  if(TARGET dump_targets)
    target_compile_definitions(look_alikes_test PRIVATE THREADVITALS_PYTHON="${THREADVITALS_PYTHON}")
    threadvitals_test(
      python
      SOURCES python_test.cpp
      LIBRARIES threadvitals_render nlohmann_json::nlohmann_json
      DEPENDS threadvitals_agent
      LABELS heavy)
    set(pythons ${PROJECT_BINARY_DIR}/pythons)
    target_compile_definitions(python_test PRIVATE THREADVITALS_PYTHON="${THREADVITALS_PYTHON}"
                                                   THREADVITALS_PYTHONS="${pythons}")
    add_test(NAME pythons COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pythons.sh ${pythons} 3.12 3.13 3.14 py-spy)
    set_tests_properties(pythons PROPERTIES FIXTURES_SETUP pythons LABELS heavy TIMEOUT 1200)
    set_tests_properties(python PROPERTIES FIXTURES_REQUIRED pythons)
  endif()

  if(TARGET dump_targets AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    find_program(THREADVITALS_MUSL_GCC musl-gcc REQUIRED)
    set(hang_musl ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/hang_musl)
    add_custom_command(
      OUTPUT ${hang_musl} ${hang_musl}_static ${hang_musl}_stripped
      COMMAND ${THREADVITALS_MUSL_GCC} -O2 -o ${hang_musl} ${CMAKE_CURRENT_SOURCE_DIR}/targets/hangs/musl.c
      COMMAND ${THREADVITALS_MUSL_GCC} -O2 -static -o ${hang_musl}_static ${CMAKE_CURRENT_SOURCE_DIR}/targets/hangs/musl.c
      COMMAND ${CMAKE_STRIP} -o ${hang_musl}_stripped ${hang_musl}_static
      DEPENDS targets/hangs/musl.c)
    add_custom_target(hang_musl_program DEPENDS ${hang_musl})
    threadvitals_test(
      musl
      SOURCES musl_test.cpp
      LIBRARIES threadvitals_render
      DEPENDS hang_musl_program threadvitals_agent
      LABELS heavy)
    threadvitals_test(
      c_libraries
      SOURCES c_libraries_test.cpp
      LIBRARIES nlohmann_json::nlohmann_json
      DEPENDS threadvitals_agent waits_named
      LABELS heavy)
    set(old_glibc ${PROJECT_BINARY_DIR}/glibc-2.28)
    target_compile_definitions(c_libraries_test PRIVATE THREADVITALS_OLD_GLIBC="${old_glibc}")
    add_test(NAME old_glibc COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/old_glibc.sh ${old_glibc})
    set_tests_properties(old_glibc PROPERTIES FIXTURES_SETUP old_glibc LABELS heavy TIMEOUT 1200)
    set_tests_properties(c_libraries PROPERTIES FIXTURES_REQUIRED old_glibc)
  endif()

  threadvitals_test(
    server_hangs
    SOURCES server_hangs_test.cpp
    LIBRARIES threadvitals_watch
    DEPENDS threadvitals_agent
    LABELS heavy)
  foreach(name web_servers unseen_queues)
    threadvitals_test(
      ${name}
      SOURCES ${name}_test.cpp
      LIBRARIES threadvitals_snapshot
      DEPENDS hanging_mount threadvitals_agent
      LABELS heavy)
    target_compile_definitions(${name}_test PRIVATE THREADVITALS_USUAL_SCANS=100)
  endforeach()
  target_compile_definitions(server_hangs_test PRIVATE THREADVITALS_USUAL_SCANS=400)
endif()

add_executable(outages targets/outages.cpp)
threadvitals_compile_options(outages)
target_compile_options(outages PRIVATE -O2)
target_link_libraries(outages PRIVATE Threads::Threads)
add_stripped_copy(outages)
add_executable(outages_with_monitor targets/outages.cpp targets/with_monitor.cpp)
threadvitals_compile_options(outages_with_monitor)
target_compile_options(outages_with_monitor PRIVATE -O0)
target_link_libraries(outages_with_monitor PRIVATE threadvitals::threadvitals)
if(TARGET dump_targets)
  threadvitals_test(
    outages
    SOURCES outages_test.cpp
    LIBRARIES threadvitals_base
    DEPENDS outages outages_with_monitor threadvitals_agent)
endif()

add_executable(diary targets/diary.cpp)
threadvitals_compile_options(diary)
target_compile_options(diary PRIVATE -O0 -fno-sanitize=all)
target_link_options(diary PRIVATE -fno-sanitize=all)
target_link_libraries(diary PRIVATE Threads::Threads)

threadvitals_test(
  findings
  SOURCES findings_test.cpp history_test.cpp observer_test.cpp
  LIBRARIES threadvitals_watch
  DEPENDS ailing diary hangs)
if(THREADVITALS_HEAVY_TESTS)
  threadvitals_test(no_false_alarm SOURCES no_false_alarm_test.cpp LIBRARIES threadvitals_watch DEPENDS ailing
                    LABELS heavy)
endif()

threadvitals_test(
  example
  SOURCES example_test.cpp
  DEPENDS shop inventory threadvitals_agent)
