target_sources(
  threadvitals_core
  PRIVATE allow_agent.cpp
          death_report.cpp
          label.cpp
          ledger_memory.cpp
          log.cpp
          open_work.cpp
          standard_error.cpp
          task_context.cpp)
