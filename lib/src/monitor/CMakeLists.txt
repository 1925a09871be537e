add_library(threadvitals SHARED c_api.cpp dump.cpp last_thread.cpp monitor.cpp pools_file.cpp settings.cpp
                                table_thread.cpp)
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
