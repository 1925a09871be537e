if(THREADVITALS_UNWIND_LIBRARY)
  set(unwinder x86_64/frame_cursor.cpp x86_64/unwinder.cpp)
  # Never plain -lunwind, which pkg-config gives: ahead of libgcc_s it takes over the host's exceptions.
  set(unwind_libraries gcc_s ${THREADVITALS_UNWIND_LIBRARY})
else()
  set(unwinder unwinder_absent.cpp)
endif()

threadvitals_component(
  unwind
  SOURCES frame_table.cpp module_map.cpp unwind_rules.cpp x86_64/frame_depth.cpp x86_64/instruction.cpp ${unwinder}
  USES base model source symbols
  LIBRARIES ${unwind_libraries})
