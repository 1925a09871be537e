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
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_compile_options(threadvitals_core PRIVATE -include${CMAKE_CURRENT_SOURCE_DIR}/threading/wrapped_atomics.hpp)
endif()
target_link_libraries(threadvitals_core PUBLIC Threads::Threads PRIVATE threadvitals_ledger_writer ${CMAKE_DL_LIBS})
# It is never unloaded: threads, fork handlers and the process's one ledger outlive a plug-in that loaded it.
target_link_options(threadvitals_core PRIVATE LINKER:-z,nodelete
                                              LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

foreach(folder reporting options pool probe group c_api)
  add_subdirectory(${folder})
endforeach()

# The same objects as an archive.
add_library(threadvitals_core_static STATIC $<TARGET_OBJECTS:threadvitals_core>
                                            $<TARGET_OBJECTS:threadvitals_ledger_writer> $<TARGET_OBJECTS:threadvitals_ledger>)
add_library(threadvitals::core_static ALIAS threadvitals_core_static)
add_dependencies(threadvitals_core_static threadvitals_core)
set_target_properties(threadvitals_core_static PROPERTIES EXPORT_NAME core_static OUTPUT_NAME threadvitals_core
                                                          LINKER_LANGUAGE CXX)
target_include_directories(threadvitals_core_static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib/include>)
target_link_libraries(threadvitals_core_static INTERFACE Threads::Threads ${CMAKE_DL_LIBS}
                                                         $<$<LINK_LANGUAGE:C>:stdc++> $<$<LINK_LANGUAGE:C>:m>)
target_link_options(threadvitals_core_static INTERFACE LINKER:-z,nodelete)
