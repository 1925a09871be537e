threadvitals_component(
  waits
  SOURCES blocked_submit.cpp
          c_library.cpp
          child.cpp
          condition_destruction.cpp
          confirmation.cpp
          file_lock.cpp
          futex_wait.cpp
          future.cpp
          join.cpp
          library_lock.cpp
          mutex.cpp
          once_flag.cpp
          other_end.cpp
          ownerless_lock.cpp
          progress.cpp
          python_lock.cpp
          refused_mutex.cpp
          rwlock.cpp
          static_guard.cpp
          stream_lock.cpp
          system_call_wait.cpp
          tagged_pool.cpp
          waits.cpp
          wakeups.cpp
  USES ledger model runtimes source symbols unwind)
