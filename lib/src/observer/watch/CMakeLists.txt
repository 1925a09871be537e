threadvitals_component(
  watch
  SOURCES briefing.cpp client_watch.cpp group_namer.cpp incident_subject.cpp incidents.cpp
          inferred_pool_figures.cpp inferred_pools.cpp known_sites.cpp resting_places.cpp ledger_finder.cpp
          ledger_listener.cpp life_cycle.cpp observer.cpp observer_options.cpp process.cpp process_owner.cpp
          sampler.cpp scanner.cpp scheduler.cpp service.cpp service_findings.cpp service_totals.cpp thread_table.cpp
          wait_tracker.cpp watch_loop.cpp
  USES base wording history incident model notify render snapshot source symbols waits)
