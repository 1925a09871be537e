# The helper is a program of its own: see helper/main.cpp. It lies beside the libraries.
add_executable(threadvitals_symbols_helper helper/allocation.cpp helper/confinement.cpp helper/dwarf_lines.cpp
                                           helper/main.cpp demangle.cpp ../base/file.cpp)
threadvitals_compile_options(threadvitals_symbols_helper)
set_target_properties(
  threadvitals_symbols_helper PROPERTIES OUTPUT_NAME threadvitals-symbols-${PROJECT_VERSION}
                                         RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
# Its `malloc` must be seen by libdw, whatever an embedding project's default is.
set_target_properties(threadvitals_symbols_helper PROPERTIES CXX_VISIBILITY_PRESET default)
target_include_directories(threadvitals_symbols_helper PRIVATE ${PROJECT_SOURCE_DIR}/lib/src)
# A sanitizer's shadow memory would not fit in its memory limit.
target_compile_options(threadvitals_symbols_helper PRIVATE -fno-sanitize=all)
target_link_options(threadvitals_symbols_helper PRIVATE -fno-sanitize=all)
target_link_libraries(threadvitals_symbols_helper PRIVATE PkgConfig::threadvitals_elf ${THREADVITALS_IBERTY_LIBRARY})

threadvitals_component(
  symbols
  SOURCES demangle.cpp demangle_all.cpp elf_file.cpp helper_process.cpp hidden_child.cpp loaded_image.cpp
          mini_debug_info.cpp module_files.cpp module_names.cpp module_symbols.cpp perf_map.cpp resymbolize.cpp
          shared_tables.cpp source_lines.cpp symbol_table.cpp
  USES base model source
  LIBRARIES PkgConfig::threadvitals_lzma PkgConfig::threadvitals_zlib ${THREADVITALS_IBERTY_LIBRARY})
add_dependencies(threadvitals_symbols threadvitals_symbols_helper)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(
  threadvitals_symbols PRIVATE THREADVITALS_SYMBOLS_HELPER="threadvitals-symbols-${PROJECT_VERSION}"
                               THREADVITALS_BIN_TO_LIB="${bin_to_lib}")
