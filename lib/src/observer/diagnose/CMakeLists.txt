threadvitals_component(
  diagnose
  SOURCES abandoned_lock.cpp
          activity.cpp
          chain_text.cpp
          combined.cpp
          cycle_finding.cpp
          cycles.cpp
          exhaustion.cpp
          findings.cpp
          halted_key.cpp
          highlights.cpp
          idle.cpp
          stall.cpp
          starvation.cpp
          stuck_task.cpp
          unclean_exit.cpp
          wait_graph.cpp
          worker_death.cpp
  USES model)
