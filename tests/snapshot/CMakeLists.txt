if(NOT THREADVITALS_UNWIND_LIBRARY)
  return()
endif()

# A program to be dumped, built with exactly these flags whatever the preset's are.
function(threadvitals_dump_target name source)
  add_executable(${name} targets/${source})
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_compile_options(${name} PRIVATE -fno-sanitize=all -g ${ARGN})
  target_link_options(${name} PRIVATE -fno-sanitize=all ${ARGN})
  target_link_libraries(${name} PRIVATE Threads::Threads)
  add_dependencies(dump_targets ${name})
endfunction()

add_custom_target(dump_targets)
threadvitals_dump_target(shapes_optimised stack_shapes.cpp -O2)
threadvitals_dump_target(shapes_stripped stack_shapes.cpp -O2 -s)
threadvitals_dump_target(shapes_static stack_shapes.cpp -O2 -static)
threadvitals_dump_target(shapes_unoptimised stack_shapes.cpp -O0)
threadvitals_dump_target(shapes_frame_pointer stack_shapes.cpp -O2 -fno-omit-frame-pointer
                         -fstack-clash-protection)
threadvitals_dump_target(waits_named wait_kinds.cpp -O2)
threadvitals_dump_target(waits_nameless wait_kinds.cpp -O2 -static -s)
threadvitals_dump_target(restless restless.cpp -O1)

add_executable(small_32_bit targets/small_32_bit.c)
target_compile_options(small_32_bit PRIVATE -m32 -fno-sanitize=all -fno-stack-protector)
target_link_options(small_32_bit PRIVATE -m32 -fno-sanitize=all -nostdlib -static)
add_dependencies(dump_targets small_32_bit)

foreach(plugin IN ITEMS first:40 other:104)
  string(REPLACE ":" ";" plugin ${plugin})
  list(GET plugin 0 name)
  list(GET plugin 1 frame_bytes)
  add_library(plugin_${name} MODULE targets/plugin.c)
  target_compile_definitions(plugin_${name} PRIVATE FUNCTION=wait_in_${name} FRAME_BYTES=${frame_bytes})
  target_compile_options(plugin_${name} PRIVATE -O1 -fno-sanitize=all)
  set_target_properties(plugin_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(dump_targets plugin_${name})
endforeach()

threadvitals_test(
  snapshot
  SOURCES bad_files_test.cpp
          denial_test.cpp
          descriptors_test.cpp
          disturbance_test.cpp
          names_test.cpp
          own_process_test.cpp
          shapes_test.cpp
          target_test.cpp
          waits_test.cpp
  LIBRARIES threadvitals_snapshot ${CMAKE_DL_LIBS}
  DEPENDS dump_targets)

if(THREADVITALS_HEAVY_TESTS)
  threadvitals_test(
    snapshot_servers
    SOURCES mariadb_load_test.cpp servers_test.cpp
    LIBRARIES threadvitals_snapshot threadvitals_diagnose
    LABELS heavy)
endif()
