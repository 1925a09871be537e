find_package(Threads REQUIRED)
if(THREADVITALS_CORE_ONLY)
  return()
endif()

find_package(PkgConfig REQUIRED)
