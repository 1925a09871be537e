cmake_minimum_required(VERSION 3.22)
project(
  threadvitals
  VERSION 0.3.0
  DESCRIPTION "Thread health for native Linux services"
  LANGUAGES C CXX)

option(THREADVITALS_CORE_ONLY "Build only threadvitals::core, which needs no dependency" OFF)
option(THREADVITALS_WERROR "Treat compiler warnings as errors" OFF)
option(THREADVITALS_HEAVY_TESTS "Also build the tests that need gRPC, a browser, servers or other compilers" OFF)
option(THREADVITALS_BENCHMARKS "Build the benchmarks, which need their peers' packages" OFF)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests and examples" ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  endif()
endif()

include(GNUInstallDirs)
include(cmake/targets.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(lib)
if(NOT THREADVITALS_CORE_ONLY)
  add_subdirectory(agent)
endif()
include(cmake/install.cmake)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  if(NOT THREADVITALS_CORE_ONLY)
    add_subdirectory(examples)
  endif()
  add_subdirectory(tests)
endif()

if(THREADVITALS_BENCHMARKS)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
