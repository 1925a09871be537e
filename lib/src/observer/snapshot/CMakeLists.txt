threadvitals_component(
  snapshot
  SOURCES core_copies.cpp pools/pool_reader.cpp pools/pool_source.cpp pools/pool_values.cpp pools/queue_head.cpp
          pools/recorded_pools.cpp
          pools/vanished_workers.cpp process_reading.cpp snapshotter.cpp stack_unwinder.cpp take_dump.cpp
  USES base classify wording ledger model runtimes source symbols unwind waits
  LIBRARIES utf8::cpp)
