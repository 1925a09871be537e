if(THREADVITALS_UNWIND_LIBRARY)
  set(unwinder frame_cursor.cpp unwinder.cpp)
  # Never plain -lunwind, which pkg-config gives: ahead of libgcc_s it takes over the host's exceptions.
  set(unwind_libraries gcc_s ${THREADVITALS_UNWIND_LIBRARY})
else()
  set(unwinder unwinder_absent.cpp)
endif()

if(THREADVITALS_PROCESSOR STREQUAL aarch64)
  set(for_processor arguments.cpp calls.cpp frame_depth.cpp leaf_caller.cpp moves.cpp processor.cpp signing_marks.cpp)
else()
  set(for_processor frame_depth.cpp instruction.cpp moves.cpp processor.cpp)
endif()
list(TRANSFORM for_processor PREPEND ${THREADVITALS_PROCESSOR}/)

threadvitals_component(
  unwind
  SOURCES bare_code.cpp frame_table.cpp module_map.cpp unwind_rules.cpp ${unwinder} ${for_processor}
  USES base model source symbols
  LIBRARIES ${unwind_libraries})
target_include_directories(threadvitals_unwind SYSTEM PRIVATE ${THREADVITALS_UNWIND_HEADERS})
