target_sources(
  threadvitals_core
  PRIVATE admission.cpp
          backlog.cpp
          dispatcher.cpp
          group.cpp
          group_lock.cpp
          handler_call.cpp
          key_scheduler.cpp
          lane_threads.cpp
          message_queue.cpp
          progress.cpp
          supervisor.cpp
          top_keys.cpp
          untyped_group.cpp)
