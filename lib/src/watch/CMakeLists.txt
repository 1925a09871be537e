threadvitals_component(
  watch
  SOURCES duration.cpp group_namer.cpp incident_folder.cpp incident_shelves.cpp incident_store.cpp lane.cpp
          ledger_finder.cpp log.cpp observer.cpp observer_options.cpp own_thread.cpp process.cpp recorder.cpp
          reporter.cpp scanner.cpp thread_table.cpp watch_loop.cpp
  USES snapshot diagnose render
  LIBRARIES fmt::fmt-header-only)
# spdlog's own header-only target would still link fmt's shared library.
target_include_directories(threadvitals_watch SYSTEM
                           PRIVATE $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
