# A sanitizer's runtime cannot be linked statically.
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  return()
endif()
find_package(TBB REQUIRED)

# The program linking_<name>, in the standard given: no target of ours may raise it.
function(linking_target name standard)
  add_executable(linking_${name} targets/${name}.cpp)
  set_target_properties(linking_${name} PROPERTIES CXX_STANDARD ${standard})
  target_compile_options(linking_${name} PRIVATE -O0 -Wall -Wextra -pedantic-errors)
  target_link_libraries(linking_${name} PRIVATE ${ARGN})
endfunction()

linking_target(cpp17 17 threadvitals::threadvitals TBB::tbb PkgConfig::threadvitals_prometheus)
target_include_directories(linking_cpp17 SYSTEM PRIVATE ${THREADVITALS_ASIO_INCLUDE_DIR})
if(THREADVITALS_HEAVY_TESTS)
  find_package(Boost 1.74 CONFIG REQUIRED)
  find_package(gRPC CONFIG REQUIRED)
  target_sources(linking_cpp17 PRIVATE targets/cpp17_boost_and_grpc.cpp)
  set_target_properties(linking_cpp17 PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(linking_cpp17 PRIVATE Boost::headers gRPC::grpc++)
endif()

add_library(linking_symbol_host OBJECT targets/symbol_host.c)
target_link_libraries(linking_symbol_host PRIVATE threadvitals::threadvitals)

linking_target(fully_static 20 threadvitals::core_static -static)
linking_target(monitored 17 threadvitals::core_static threadvitals::threadvitals ${CMAKE_DL_LIBS})

add_library(linking_plugin MODULE targets/plugin.c)
target_link_libraries(linking_plugin PRIVATE threadvitals::core_static)
target_link_options(linking_plugin PRIVATE LINKER:--exclude-libs,ALL)

threadvitals_test(
  linking
  SOURCES dependencies_test.cpp linking_test.cpp
  DEPENDS linking_symbol_host linking_cpp17 linking_fully_static linking_monitored linking_plugin threadvitals_agent)
target_compile_definitions(linking_test PRIVATE PLUGIN="$<TARGET_FILE:linking_plugin>" COMPILER="${CMAKE_CXX_COMPILER}")
target_compile_definitions(
  linking_test
  PRIVATE CORE="$<TARGET_FILE:threadvitals_core>" LIBRARY="$<TARGET_FILE:threadvitals>"
          MODULE="$<TARGET_FILE:threadvitals_http_engine>" SYMBOL_HOST="$<TARGET_OBJECTS:linking_symbol_host>")
