find_package(TBB REQUIRED)

# Programs and plug-ins for hosts_test.cpp. Those in C are strict C99.
add_executable(adapters_plugin_host targets/plugin_host.c)
target_link_libraries(adapters_plugin_host PRIVATE ${CMAKE_DL_LIBS})
add_library(adapters_c_plugin MODULE targets/c_plugin.c)
target_link_libraries(adapters_c_plugin PRIVATE threadvitals::core)
add_library(adapters_monitor_plugin MODULE targets/monitor_plugin.cpp)
target_link_libraries(adapters_monitor_plugin PRIVATE threadvitals::threadvitals)
# The loader keeps a plug-in for good once another library has bound to one of its template instances.
target_link_options(adapters_monitor_plugin PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/targets/plugin.map)
foreach(kind hidden exported)
  add_executable(adapters_${kind}_httplib targets/httplib_host.c ../observer/http/targets/other_httplib.cpp)
  target_link_libraries(adapters_${kind}_httplib PRIVATE threadvitals::threadvitals)
endforeach()
set_target_properties(adapters_exported_httplib PROPERTIES ENABLE_EXPORTS ON)
set(hosts adapters_plugin_host adapters_c_plugin adapters_monitor_plugin adapters_hidden_httplib
          adapters_exported_httplib)
foreach(host ${hosts})
  threadvitals_compile_options(${host})
  target_compile_options(${host} PRIVATE -O0 "$<$<COMPILE_LANGUAGE:C>:-std=c99;-pedantic>")
endforeach()

threadvitals_test(
  adapters
  SOURCES asio_test.cpp c_api_test.cpp examples_test.cpp hosts_test.cpp httplib_test.cpp tbb_test.cpp
  LIBRARIES threadvitals::threadvitals threadvitals_ledger TBB::tbb threadvitals_httplib
  DEPENDS ${hosts} example_asio example_event_loop example_httplib example_pthread_pool example_tbb)
target_include_directories(adapters_test SYSTEM PRIVATE ${THREADVITALS_ASIO_INCLUDE_DIR})
target_compile_definitions(adapters_test PRIVATE C_PLUGIN="$<TARGET_FILE:adapters_c_plugin>"
                                                 MONITOR_PLUGIN="$<TARGET_FILE:adapters_monitor_plugin>")

threadvitals_test(adapters_later_httplib SOURCES later_httplib_test.cpp LIBRARIES threadvitals::core threadvitals_ledger)
target_include_directories(adapters_later_httplib_test PRIVATE later_httplib)

# Debian has one version of cpp-httplib. This runs the adapter's tests against another.
set(THREADVITALS_OTHER_HTTPLIB "" CACHE PATH "A folder with the single-header httplib.h of another version")
if(THREADVITALS_OTHER_HTTPLIB)
  threadvitals_test(adapters_other_httplib SOURCES httplib_test.cpp LIBRARIES threadvitals::core)
  target_include_directories(adapters_other_httplib_test SYSTEM PRIVATE ${THREADVITALS_OTHER_HTTPLIB})
endif()

if(THREADVITALS_HEAVY_TESTS)
  find_package(Boost 1.74 CONFIG REQUIRED)
  threadvitals_test(
    adapters_boost
    SOURCES asio_test.cpp
    LIBRARIES threadvitals::core threadvitals_ledger Boost::headers
    DEPENDS example_boost_asio
    LABELS heavy)
  target_compile_definitions(adapters_boost_test PRIVATE WITH_BOOST)

  threadvitals_test(
    adapters_asio_included_last
    SOURCES asio_included_last_test.cpp
    LIBRARIES threadvitals::core Boost::headers
    LABELS heavy)
  target_include_directories(adapters_asio_included_last_test SYSTEM PRIVATE ${THREADVITALS_ASIO_INCLUDE_DIR})

  find_package(gRPC CONFIG REQUIRED)
  threadvitals_test(
    adapters_grpc
    SOURCES grpc_test.cpp
    LIBRARIES threadvitals::threadvitals gRPC::grpc++
    DEPENDS example_grpc
    LABELS heavy)
  target_include_directories(adapters_grpc_test PRIVATE ${PROJECT_SOURCE_DIR}/examples/adapters)
endif()
