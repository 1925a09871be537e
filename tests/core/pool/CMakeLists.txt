add_executable(locked_memory locked_memory.cpp)
threadvitals_compile_options(locked_memory)
target_link_libraries(locked_memory PRIVATE threadvitals::core)

threadvitals_test(
  pool
  SOURCES ../faults.cpp
          admission_test.cpp
          coroutine_test.cpp
          death_test.cpp
          drain_test.cpp
          guest_test.cpp
          life_cycle_test.cpp
          reconfigure_test.cpp
          scheduling_stress_test.cpp
          stress_test.cpp
          tag_test.cpp
          task_options_test.cpp
          task_test.cpp
          timer_test.cpp
  LIBRARIES threadvitals::core threadvitals_ledger ${CMAKE_DL_LIBS}
  DEPENDS locked_memory)
target_include_directories(pool_test PRIVATE ${PROJECT_SOURCE_DIR}/lib/src)

if(NOT THREADVITALS_CORE_ONLY)
  threadvitals_test(jdk_traces SOURCES jdk_traces_test.cpp LIBRARIES threadvitals::core nlohmann_json::nlohmann_json)

  # It copies stacks about, which no sanitizer can follow.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    threadvitals_test(wakeup SOURCES wakeup_test.cpp LIBRARIES threadvitals_ledger)
    target_compile_options(wakeup_test PRIVATE -O1)
  endif()
endif()
