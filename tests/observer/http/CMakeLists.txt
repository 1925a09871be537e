add_library(http_host_main OBJECT targets/host.cpp)
threadvitals_compile_options(http_host_main)
target_compile_options(http_host_main PRIVATE -O0)
target_link_libraries(http_host_main PUBLIC threadvitals_http)

add_executable(http_host)
add_executable(http_host_same_httplib targets/same_httplib.cpp)
add_executable(http_host_hidden_httplib targets/other_httplib.cpp)
add_executable(http_host_exported_httplib targets/other_httplib.cpp)
set(hosts http_host http_host_same_httplib http_host_hidden_httplib http_host_exported_httplib)
foreach(host ${hosts})
  threadvitals_compile_options(${host})
  target_compile_options(${host} PRIVATE -O0)
  target_link_libraries(${host} PRIVATE http_host_main)
endforeach()
set_target_properties(http_host_same_httplib http_host_exported_httplib PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(http_host_same_httplib PRIVATE threadvitals_httplib)

threadvitals_test(
  http
  SOURCES access_test.cpp guest_test.cpp listening_test.cpp load_test.cpp protocol_test.cpp web_config_test.cpp
  LIBRARIES threadvitals_http threadvitals_source
  DEPENDS ${hosts})
target_compile_definitions(http_test PRIVATE HTTP_MODULE="$<TARGET_FILE:threadvitals_http_engine>")
