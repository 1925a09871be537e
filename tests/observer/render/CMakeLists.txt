threadvitals_test(render SOURCES formats_test.cpp json_test.cpp metrics_test.cpp processes_test.cpp text_test.cpp
                  LIBRARIES threadvitals_render)
target_compile_definitions(render_test PRIVATE THREADVITALS_VERSION="${PROJECT_VERSION}")
