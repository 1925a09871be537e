target_sources(
  threadvitals_core
  PRIVATE annotated_task.cpp
          executor.cpp
          executor_admission.cpp
          executor_settings.cpp
          live_pools.cpp
          tagged_promise.cpp
          task.cpp
          task_queue.cpp
          thread_pool.cpp
          worker.cpp)
