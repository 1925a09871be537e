if(TARGET dump_targets)
  threadvitals_test(
    dump_command
    SOURCES dump_command_test.cpp
    LIBRARIES threadvitals_snapshot
    DEPENDS threadvitals_agent dump_targets)
endif()
