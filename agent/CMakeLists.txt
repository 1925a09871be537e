# A library, so that a test can follow targets on a clock of its own.
add_library(
  threadvitals_targets STATIC
  targets/follower.cpp
  targets/host.cpp
  targets/identity.cpp
  targets/name_file.cpp
  targets/pid_file.cpp
  targets/process.cpp
  targets/process_handle.cpp
  targets/selection.cpp
  targets/service_names.cpp)
threadvitals_compile_options(threadvitals_targets)
target_include_directories(threadvitals_targets PUBLIC .)
target_link_libraries(threadvitals_targets PUBLIC threadvitals_watch PRIVATE nlohmann_json::nlohmann_json)

add_executable(
  threadvitals_agent
  debuginfod.cpp
  dump.cpp
  dump_core.cpp
  launched.cpp
  main.cpp
  report.cpp
  run.cpp
  serve.cpp
  show.cpp
  timeout.cpp
  top/terminal.cpp
  top/terminal_rescue.cpp
  top/top.cpp
  top/groups.cpp
  top/lines.cpp
  top/overview.cpp
  top/reading.cpp
  top/view.cpp)
# ncurses's header has macros with common names.
set_source_files_properties(top/terminal.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_executable(threadvitals::agent ALIAS threadvitals_agent)
threadvitals_compile_options(threadvitals_agent)
set_target_properties(threadvitals_agent PROPERTIES OUTPUT_NAME threadvitals EXPORT_NAME agent)
target_link_libraries(threadvitals_agent PRIVATE threadvitals_targets)
target_compile_definitions(threadvitals_agent PRIVATE THREADVITALS_VERSION="${PROJECT_VERSION}")
target_link_libraries(threadvitals_agent PRIVATE threadvitals_core_file threadvitals_http threadvitals_watch threadvitals_render
                                                 threadvitals_wording threadvitals_snapshot threadvitals_source CLI11::CLI11
                                                 PkgConfig::threadvitals_curses utf8::cpp ${CMAKE_DL_LIBS})

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(launcher)
endif()
