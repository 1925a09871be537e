threadvitals_component(
  snapshot
  SOURCES denial.cpp
          pool_ledger.cpp
          pool_roll_call.cpp
          pool_source.cpp
          pool_values.cpp
          renaming.cpp
          snapshotter.cpp
          stack_collector.cpp
          target.cpp
          thread_ids.cpp
          waits.cpp
  USES ledger model proc stack
  LIBRARIES utf8cpp)
