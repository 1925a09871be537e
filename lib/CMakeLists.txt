add_subdirectory(src/ledger)
add_subdirectory(src/core)
if(THREADVITALS_CORE_ONLY)
  return()
endif()

add_subdirectory(src/observer)
add_subdirectory(src/monitor)
