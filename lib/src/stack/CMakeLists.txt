if(THREADVITALS_UNWIND_LIBRARY)
  set(unwinder frame_cursor.cpp unwinder.cpp)
  # Never plain -lunwind, which pkg-config gives: ahead of libgcc_s it takes over the host's exceptions.
  set(unwind_libraries gcc_s ${THREADVITALS_UNWIND_LIBRARY})
else()
  set(unwinder unwinder_absent.cpp)
endif()

threadvitals_component(
  stack
  SOURCES elf_file.cpp
          frame_depth.cpp
          frame_table.cpp
          instruction.cpp
          loaded_image.cpp
          lock_wait.cpp
          module_files.cpp
          module_map.cpp
          module_names.cpp
          ptrace_interrupter.cpp
          signal_handler.cpp
          signal_interrupter.cpp
          source_lines.cpp
          stack_copy.cpp
          symbol_index.cpp
          system_call_wait.cpp
          unwind_rules.cpp
          ${unwinder}
  USES model proc
  LIBRARIES ${unwind_libraries} PkgConfig::threadvitals_elf)

# The signal handler stays installed, so its code must outlive a dlclose. It must also never enter the
# dynamic loader to bind a symbol.
target_link_options(threadvitals_stack INTERFACE LINKER:-z,nodelete LINKER:-z,now)
