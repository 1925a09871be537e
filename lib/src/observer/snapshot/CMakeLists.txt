threadvitals_component(
  snapshot
  SOURCES pools/pool_reader.cpp pools/pool_source.cpp pools/pool_values.cpp pools/vanished_workers.cpp
          snapshotter.cpp stack_collector.cpp
  USES base diagnose ledger model source symbols unwind waits
  LIBRARIES utf8::cpp)
