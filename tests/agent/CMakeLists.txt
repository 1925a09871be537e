add_executable(agent_service targets/service.cpp)
threadvitals_compile_options(agent_service)
target_compile_options(agent_service PRIVATE -O0 -g1)
target_include_directories(agent_service PRIVATE ${PROJECT_SOURCE_DIR}/lib/src)
target_link_libraries(agent_service PRIVATE threadvitals::core)

add_executable(hanging_mount targets/hanging_mount.cpp)
threadvitals_compile_options(hanging_mount)

add_executable(signal_echo targets/signal_echo.cpp)
threadvitals_compile_options(signal_echo)

add_executable(resident targets/resident.cpp)
threadvitals_compile_options(resident)
target_compile_options(resident PRIVATE -O0 -g1)
target_link_libraries(resident PRIVATE Threads::Threads)

threadvitals_test(
  host
  SOURCES host_test.cpp identity_test.cpp timeout_test.cpp
  LIBRARIES threadvitals_targets nlohmann_json::nlohmann_json
  DEPENDS threadvitals_agent resident)
if(THREADVITALS_HEAVY_TESTS)
  add_test(NAME host_of_2000 COMMAND host_test --no-skip "--test-case=*among 2000 processes*")
  set_tests_properties(host_of_2000 PROPERTIES TIMEOUT 600 LABELS heavy RUN_SERIAL ON)
endif()

threadvitals_test(
  agent
  SOURCES access_test.cpp alertmanager_test.cpp command_line_test.cpp history_test.cpp hung_mount_test.cpp
          incidents_test.cpp isolation_test.cpp routes_test.cpp run_test.cpp serve_test.cpp services_test.cpp
  LIBRARIES threadvitals_notify threadvitals_source threadvitals_targets nlohmann_json::nlohmann_json
  DEPENDS threadvitals_agent agent_service diary hanging_mount ledger_target monitor_host signal_echo)
