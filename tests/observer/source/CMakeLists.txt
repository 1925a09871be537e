threadvitals_test(
  source
  SOURCES cgroup_test.cpp denial_test.cpp disturbance_test.cpp parsing_test.cpp signal_interrupter_test.cpp target_test.cpp
          running_watch_test.cpp timings_test.cpp
  LIBRARIES threadvitals_snapshot ${CMAKE_DL_LIBS}
  DEPENDS dump_targets threadvitals_agent)

if(THREADVITALS_HEAVY_TESTS)
  threadvitals_test(
    streaming
    SOURCES streaming_test.cpp
    LIBRARIES threadvitals_snapshot
    DEPENDS dump_targets
    LABELS heavy)
  # With nothing else on the CPUs, its threads are running, and so at risk, for most of the time.
  set_tests_properties(streaming PROPERTIES RUN_SERIAL ON)
endif()
