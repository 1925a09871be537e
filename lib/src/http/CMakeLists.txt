# The engine is a module, loaded at run time: see engine.hpp. Its name has the whole version, because
# the seam between the two is no stable interface.
add_library(
  threadvitals_http_engine MODULE
  engine/address.cpp
  engine/codec.cpp
  engine/connection.cpp
  engine/dispatcher.cpp
  engine/listener.cpp
  engine/passwords.cpp
  engine/poll_loop.cpp
  engine/security.cpp
  engine/side_thread.cpp
  engine/tls.cpp
  engine/transport.cpp
  engine/web_config.cpp
  ../watch/own_thread.cpp)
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
target_link_libraries(threadvitals_http_engine PRIVATE PkgConfig::threadvitals_engine Threads::Threads)

file(READ page/index.html index_page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/index.html)
configure_file(index_page.hpp.in generated/http/index_page.hpp @ONLY)

threadvitals_component(http SOURCES module.cpp routes.cpp server.cpp USES watch render LIBRARIES ${CMAKE_DL_LIBS})
add_dependencies(threadvitals_http threadvitals_http_engine)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_include_directories(threadvitals_http PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_compile_definitions(
  threadvitals_http PRIVATE THREADVITALS_HTTP_MODULE="$<TARGET_FILE_NAME:threadvitals_http_engine>"
                            THREADVITALS_BIN_TO_LIB="${bin_to_lib}")
