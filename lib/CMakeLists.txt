add_subdirectory(src/ledger)
add_subdirectory(src/core)
if(THREADVITALS_CORE_ONLY)
  return()
endif()

foreach(folder model proc stack snapshot diagnose render watch http monitor)
  add_subdirectory(src/${folder})
endforeach()
