add_library(threadvitals_core SHARED)
add_library(threadvitals::core ALIAS threadvitals_core)
threadvitals_compile_options(threadvitals_core)
set_target_properties(
  threadvitals_core
  PROPERTIES EXPORT_NAME core
             VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
             CXX_VISIBILITY_PRESET hidden
             VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(threadvitals_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib/include>
                                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_options(threadvitals_core PRIVATE -fno-semantic-interposition)
target_link_libraries(threadvitals_core PUBLIC Threads::Threads PRIVATE threadvitals_ledger_writer ${CMAKE_DL_LIBS})
# It is never unloaded: threads, fork handlers and the process's one ledger outlive a plug-in that loaded it.
target_link_options(threadvitals_core PRIVATE LINKER:-z,nodelete)

foreach(folder reporting options pool probe group c_api)
  add_subdirectory(${folder})
endforeach()
