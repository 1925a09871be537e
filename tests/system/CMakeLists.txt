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
add_custom_command(
  TARGET ailing
  POST_BUILD
  COMMAND ${CMAKE_STRIP} -o $<TARGET_FILE:ailing>_stripped $<TARGET_FILE:ailing>)

threadvitals_test(findings SOURCES findings_test.cpp observer_test.cpp LIBRARIES threadvitals_watch DEPENDS ailing)
if(THREADVITALS_HEAVY_TESTS)
  threadvitals_test(no_false_alarm SOURCES no_false_alarm_test.cpp LIBRARIES threadvitals_watch DEPENDS ailing
                    LABELS heavy)
endif()

threadvitals_test(
  example
  SOURCES example_test.cpp
  DEPENDS shop inventory threadvitals_agent)
