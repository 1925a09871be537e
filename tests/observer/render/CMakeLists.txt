threadvitals_test(render SOURCES formats_test.cpp json_test.cpp metrics_test.cpp processes_test.cpp
                                 profiles_test.cpp text_test.cpp
                  LIBRARIES threadvitals_render nlohmann_json::nlohmann_json PkgConfig::threadvitals_zlib)
target_compile_definitions(render_test PRIVATE THREADVITALS_VERSION="${PROJECT_VERSION}")
target_include_directories(render_test SYSTEM PRIVATE ${THREADVITALS_PROTOZERO_FOLDER})
