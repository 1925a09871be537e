threadvitals_component(
  waits
  SOURCES blocked_submit.cpp
          c_library.cpp
          child.cpp
          glibc/condition_destruction.cpp
          confirmation.cpp
          file_lock.cpp
          futex_wait.cpp
          future.cpp
          glibc/join.cpp
          glibc/library_lock.cpp
          glibc/mutex.cpp
          once_flag.cpp
          other_end.cpp
          ownerless_lock.cpp
          progress.cpp
          python_lock.cpp
          glibc/refused_mutex.cpp
          glibc/rwlock.cpp
          static_guard.cpp
          glibc/stream_lock.cpp
          system_call_wait.cpp
          tagged_pool.cpp
          waits.cpp
          wakeups.cpp
  USES ledger model runtimes source symbols unwind)
