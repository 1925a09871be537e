threadvitals_component(
  snapshot
  SOURCES denial.cpp
          renaming.cpp
          snapshotter.cpp
          stack_collector.cpp
          target.cpp
          thread_ids.cpp
          waits.cpp
  USES model proc stack)
