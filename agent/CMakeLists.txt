add_executable(
  threadvitals_agent
  dump.cpp
  dump_core.cpp
  follower.cpp
  main.cpp
  pid_file.cpp
  process.cpp
  process_handle.cpp
  report.cpp
  run.cpp
  selection.cpp
  serve.cpp
  show.cpp)
add_executable(threadvitals::agent ALIAS threadvitals_agent)
threadvitals_compile_options(threadvitals_agent)
set_target_properties(threadvitals_agent PROPERTIES OUTPUT_NAME threadvitals EXPORT_NAME agent)
target_compile_definitions(threadvitals_agent PRIVATE THREADVITALS_VERSION="${PROJECT_VERSION}")
target_link_libraries(threadvitals_agent PRIVATE threadvitals_core_file threadvitals_http threadvitals_watch threadvitals_render
                                                 threadvitals_diagnose threadvitals_snapshot threadvitals_source CLI11::CLI11)
