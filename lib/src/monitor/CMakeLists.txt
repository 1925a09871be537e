add_library(threadvitals SHARED dump.cpp monitor.cpp settings.cpp)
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
target_link_options(threadvitals PRIVATE LINKER:--version-script=${exports})
target_link_libraries(threadvitals PUBLIC threadvitals_core PRIVATE threadvitals_http threadvitals_watch
                                                                    PkgConfig::threadvitals_prometheus)
