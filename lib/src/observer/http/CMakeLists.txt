# The engine is a module, loaded at run time: see engine.hpp. Its name has the whole version, because
# the seam between the two is no stable interface.
add_library(
  threadvitals_http_engine MODULE
  engine/access_policy.cpp
  engine/address.cpp
  engine/client.cpp
  engine/codec.cpp
  engine/connection.cpp
  engine/dispatcher.cpp
  engine/listener.cpp
  engine/packed_body.cpp
  engine/passwords.cpp
  engine/peer.cpp
  engine/poll_loop.cpp
  engine/security.cpp
  engine/side_thread.cpp
  engine/tls.cpp
  engine/transport.cpp
  engine/web_config.cpp
  ../base/file.cpp
  ../base/own_thread.cpp)
threadvitals_compile_options(threadvitals_http_engine)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/engine/exports.map)
set_target_properties(
  threadvitals_http_engine
  PROPERTIES PREFIX ""
             OUTPUT_NAME threadvitals-http-${PROJECT_VERSION}
             CXX_VISIBILITY_PRESET hidden
             LINK_DEPENDS ${exports})
target_include_directories(threadvitals_http_engine PRIVATE ${PROJECT_SOURCE_DIR}/lib/src)
target_link_options(threadvitals_http_engine PRIVATE LINKER:--version-script=${exports})
target_link_libraries(threadvitals_http_engine PRIVATE threadvitals_httplib PkgConfig::threadvitals_engine
                                                       PkgConfig::threadvitals_zlib
                                                       Threads::Threads)

# The page's files become string literals. This is done while configuring, so that clang-tidy finds them.
file(GLOB page_paths CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_paths})
set(page_files "")
foreach(path ${page_paths})
  cmake_path(GET path FILENAME name)
  file(READ ${path} content)
  string(APPEND page_files "\nPageFile{\"${name}\", R\"page_file(${content})page_file\"sv},")
endforeach()
configure_file(page_files.hpp.in generated/observer/http/page_files.hpp @ONLY)

threadvitals_component(http SOURCES alertmanager.cpp history_routes.cpp module.cpp page.cpp routes.cpp server.cpp
                                    users.cpp
                       USES watch render LIBRARIES ${CMAKE_DL_LIBS})
add_dependencies(threadvitals_http threadvitals_http_engine)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_include_directories(threadvitals_http PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_compile_definitions(
  threadvitals_http PRIVATE THREADVITALS_HTTP_MODULE="$<TARGET_FILE_NAME:threadvitals_http_engine>"
                            THREADVITALS_BIN_TO_LIB="${bin_to_lib}")
