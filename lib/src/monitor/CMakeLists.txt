add_library(threadvitals SHARED c_api.cpp dump.cpp host_requests.cpp last_thread.cpp monitor.cpp pools_file.cpp
                                private_imports.cpp settings.cpp table_thread.cpp)
add_library(threadvitals::threadvitals ALIAS threadvitals)
threadvitals_compile_options(threadvitals)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(
  threadvitals
  PROPERTIES VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
             CXX_VISIBILITY_PRESET hidden
             VISIBILITY_INLINES_HIDDEN ON
             LINK_DEPENDS ${exports})
# It is never unloaded: the dump signal's handler, a fork handler and a hung callback's thread outlive a plug-in.
target_link_options(threadvitals PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
target_link_libraries(threadvitals PUBLIC threadvitals_core PRIVATE threadvitals_http threadvitals_watch
                                                                    PkgConfig::threadvitals_prometheus)
# private_imports.cpp stands in for the libraries that the observer links.
target_link_options(threadvitals PRIVATE LINKER:--as-needed)
target_include_directories(threadvitals SYSTEM PRIVATE ${THREADVITALS_UNWIND_HEADERS})
target_compile_definitions(threadvitals PRIVATE THREADVITALS_PROCESSOR="${THREADVITALS_PROCESSOR}")
# A static prometheus-cpp is simply linked in, and hidden like all else.
if(threadvitals_prometheus_LINK_LIBRARIES MATCHES "core\\.so")
  string(REGEX MATCH "^[0-9]+\\.[0-9]+" soversion ${threadvitals_prometheus_VERSION})
  target_compile_definitions(threadvitals PRIVATE THREADVITALS_PROMETHEUS_FILE="libprometheus-cpp-core.so.${soversion}")
endif()
