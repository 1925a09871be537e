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

linking_target(no_exceptions 20 threadvitals::threadvitals)
target_compile_options(linking_no_exceptions PRIVATE -fno-exceptions -fno-rtti)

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
  DEPENDS linking_symbol_host linking_cpp17 linking_fully_static linking_monitored linking_no_exceptions
          linking_plugin threadvitals_agent)
target_compile_definitions(linking_test PRIVATE PLUGIN="$<TARGET_FILE:linking_plugin>" COMPILER="${CMAKE_CXX_COMPILER}")
target_compile_definitions(
  linking_test
  PRIVATE CORE="$<TARGET_FILE:threadvitals_core>" LIBRARY="$<TARGET_FILE:threadvitals>"
          MODULE="$<TARGET_FILE:threadvitals_http_engine>" SYMBOL_HOST="$<TARGET_OBJECTS:linking_symbol_host>")

if(NOT THREADVITALS_HEAVY_TESTS)
  return()
endif()

function(sanitize_only target sanitizers)
  target_compile_options(${target} PRIVATE -O0 -fsanitize=${sanitizers})
  target_link_options(${target} PRIVATE -fsanitize=${sanitizers})
endfunction()

linking_target(whole_library 20 threadvitals::threadvitals)
foreach(sanitizer thread address)
  add_executable(linking_whole_${sanitizer} targets/whole_library.cpp)
  target_compile_features(linking_whole_${sanitizer} PRIVATE cxx_std_20)
  target_link_libraries(linking_whole_${sanitizer} PRIVATE threadvitals::threadvitals)
endforeach()
sanitize_only(linking_whole_thread thread)
sanitize_only(linking_whole_address address,undefined)

find_library(THREADVITALS_JEMALLOC libjemalloc.so.2 REQUIRED)
find_library(THREADVITALS_TCMALLOC libtcmalloc_minimal.so.4 REQUIRED)
find_library(THREADVITALS_MIMALLOC NAMES libmimalloc.so.2 libmimalloc.so.3 REQUIRED)
threadvitals_test(
  toolchains
  SOURCES toolchains_test.cpp
  DEPENDS linking_whole_library linking_whole_thread linking_whole_address
  LABELS heavy)
target_compile_definitions(toolchains_test PRIVATE JEMALLOC="${THREADVITALS_JEMALLOC}" TCMALLOC="${THREADVITALS_TCMALLOC}"
                                                   MIMALLOC="${THREADVITALS_MIMALLOC}")

# The seeded tests as a user's program, with ThreadSanitizer in them but not in core.
threadvitals_test(
  sanitized_host
  SOURCES ../core/pool/drain_test.cpp ../core/pool/scheduling_stress_test.cpp
  LIBRARIES threadvitals::core threadvitals_ledger
  LABELS heavy)
sanitize_only(sanitized_host_test thread)
