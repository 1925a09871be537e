threadvitals_component(
  diagnose
  SOURCES abandoned_lock.cpp activity.cpp deadlock.cpp exhaustion.cpp findings.cpp halted_key.cpp
          quiet_threads.cpp starvation.cpp stuck_task.cpp unclean_exit.cpp worker_death.cpp
  USES model)
