target_sources(
  threadvitals_core
  PRIVATE backlog.cpp
          group.cpp
          group_admission.cpp
          group_lanes.cpp
          group_lock.cpp
          group_supervisor.cpp
          key_scheduler.cpp
          message_queue.cpp
          top_keys.cpp
          untyped_group.cpp)
