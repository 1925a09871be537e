threadvitals_test(
  source
  SOURCES cgroup_test.cpp denial_test.cpp disturbance_test.cpp parsing_test.cpp signal_interrupter_test.cpp target_test.cpp
          running_watch_test.cpp timings_test.cpp
  LIBRARIES threadvitals_snapshot ${CMAKE_DL_LIBS}
  DEPENDS dump_targets threadvitals_agent)
