threadvitals_test(
  group
  SOURCES ../faults.cpp
          capacity_test.cpp
          failure_test.cpp
          guest_test.cpp
          lanes_test.cpp
          ledger_test.cpp
          property_test.cpp
          shutdown_test.cpp
          transfer_queue_test.cpp
  LIBRARIES threadvitals::core threadvitals_ledger ${CMAKE_DL_LIBS})

if(THREADVITALS_CORE_ONLY)
  return()
endif()

find_package(SQLite3 REQUIRED)

threadvitals_test(
  group_in_use
  SOURCES monitored_test.cpp replay_test.cpp
  LIBRARIES threadvitals::threadvitals threadvitals_render threadvitals_source SQLite::SQLite3
  DEPENDS replay)
target_include_directories(group_in_use_test PRIVATE ${PROJECT_SOURCE_DIR}/examples)
