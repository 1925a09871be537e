if(NOT THREADVITALS_HEAVY_TESTS)
  return()
endif()

add_executable(page_scene targets/scene.cpp)
threadvitals_compile_options(page_scene)
# Unoptimised, so that every function in it has a frame.
target_compile_options(page_scene PRIVATE -O0)
target_link_libraries(page_scene PRIVATE threadvitals::threadvitals)

add_test(
  NAME page
  COMMAND sh -c "scripts/setup-node && exec node tests/page/all.js"
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(page PROPERTIES TIMEOUT 900 LABELS heavy ENVIRONMENT
                                     THREADVITALS_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
