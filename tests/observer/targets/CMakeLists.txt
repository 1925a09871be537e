# A program to be dumped, built with exactly these flags whatever the preset's are.
function(threadvitals_dump_target name source)
  if(THREADVITALS_PROCESSOR STREQUAL aarch64)
    # eu-stack cannot follow signed return addresses before elfutils 0.192.
    list(PREPEND ARGN -mbranch-protection=none)
  endif()
  add_executable(${name} ${source})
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

add_executable(confined confined.c)
add_library(sparse_proc MODULE sparse_proc.c)
set_target_properties(sparse_proc PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(dump_targets confined sparse_proc)

if(THREADVITALS_PROCESSOR STREQUAL aarch64)
  threadvitals_dump_target(shapes_signed stack_shapes.cpp -O2 -mbranch-protection=pac-ret+leaf)
  threadvitals_dump_target(leaf_callers leaf_callers.cpp -O2)
  threadvitals_dump_target(leaf_callers_static leaf_callers.cpp -O2 -static -s -fomit-frame-pointer)
  # Clang lays frames out as Rust's compiler does, and unlike GCC.
  set(by_clang ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/leaf_callers_clang)
  add_custom_command(
    OUTPUT ${by_clang}
    COMMAND clang++ --target=aarch64-linux-gnu -std=c++20 -O2 -pthread ${CMAKE_CURRENT_SOURCE_DIR}/leaf_callers.cpp -o ${by_clang}
    DEPENDS leaf_callers.cpp stage.hpp)
  add_custom_target(leaf_callers_by_clang DEPENDS ${by_clang})
else()
  add_executable(small_32_bit small_32_bit.c)
  target_compile_options(small_32_bit PRIVATE -m32 -fno-sanitize=all -fno-stack-protector)
  target_link_options(small_32_bit PRIVATE -m32 -fno-sanitize=all -nostdlib -static)
  add_dependencies(dump_targets small_32_bit)
endif()

foreach(plugin IN ITEMS first:40 other:104)
  string(REPLACE ":" ";" plugin ${plugin})
  list(GET plugin 0 name)
  list(GET plugin 1 frame_bytes)
  add_library(plugin_${name} MODULE plugin.c)
  target_compile_definitions(plugin_${name} PRIVATE FUNCTION=wait_in_${name} FRAME_BYTES=${frame_bytes})
  target_compile_options(plugin_${name} PRIVATE -O1 -fno-sanitize=all)
  set_target_properties(plugin_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(dump_targets plugin_${name})
endforeach()

add_executable(ledger_target ledger_target.cpp)
threadvitals_compile_options(ledger_target)
target_compile_options(ledger_target PRIVATE -O0)
target_link_libraries(ledger_target PRIVATE threadvitals::core)
