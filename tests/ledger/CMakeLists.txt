threadvitals_test(ledger SOURCES ledger_test.cpp LIBRARIES threadvitals_ledger_writer)
if(THREADVITALS_CORE_ONLY)
  return()
endif()

add_executable(ledger_target targets/ledger_target.cpp)
threadvitals_compile_options(ledger_target)
target_compile_options(ledger_target PRIVATE -O0)
target_link_libraries(ledger_target PRIVATE threadvitals::core)

threadvitals_test(
  pool_source
  SOURCES other_process_test.cpp own_process_test.cpp sampling_test.cpp
  LIBRARIES threadvitals::core threadvitals_snapshot
  DEPENDS ledger_target)
