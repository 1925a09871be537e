# Every C++ and C example in the manual, in one program, so that the headers are compiled once.
#
# An example becomes the body of a function, where it sees the names in surroundings.hpp. One that defines functions
# goes into a namespace instead, and `try_example` calls them.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set(examples ${CMAKE_CURRENT_BINARY_DIR}/examples.inc)
# Made as the project is configured too, since clang-tidy runs without a build.
set(extract awk -v output=${examples} -f ${CMAKE_CURRENT_SOURCE_DIR}/extract.awk ${pages})
if(NOT EXISTS ${examples})
  execute_process(COMMAND ${extract} COMMAND_ERROR_IS_FATAL ANY)
endif()
add_custom_command(OUTPUT ${examples} COMMAND ${extract} DEPENDS extract.awk ${pages} VERBATIM)

find_package(TBB REQUIRED)
pkg_check_modules(threadvitals_exposer REQUIRED IMPORTED_TARGET prometheus-cpp-pull)
threadvitals_test(
  manual
  SOURCES manual_test.cpp ${examples}
  LIBRARIES threadvitals::threadvitals TBB::tbb threadvitals_httplib PkgConfig::threadvitals_exposer)
target_include_directories(manual_test SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${THREADVITALS_ASIO_INCLUDE_DIR})
# Older Asio does not know that Clang has the standard's coroutines.
target_compile_definitions(manual_test PRIVATE ASIO_HAS_CO_AWAIT=1 ASIO_HAS_STD_COROUTINE=1)
# An example declares what the reader will use, and may hide a name of its surroundings.
target_compile_options(manual_test PRIVATE -Wno-shadow -Wno-unused-variable -Wno-unused-parameter -fopenmp)
target_link_options(manual_test PRIVATE -fopenmp)

if(THREADVITALS_HEAVY_TESTS)
  find_package(gRPC CONFIG REQUIRED)
  pkg_check_modules(threadvitals_uv_and_glib REQUIRED IMPORTED_TARGET libuv glib-2.0)
  target_link_libraries(manual_test PRIVATE gRPC::grpc++ PkgConfig::threadvitals_uv_and_glib)
  target_compile_definitions(manual_test PRIVATE WITH_GRPC WITH_UV_AND_GLIB)
endif()
