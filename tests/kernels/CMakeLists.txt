if(THREADVITALS_HEAVY_TESTS AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(x86_64)
endif()
add_subdirectory(aarch64)
