# The settings that every target of this project shares.

# The build tree has the layout of an installation, so that files find each other the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_CXX_EXTENSIONS OFF)

function(threadvitals_compile_options target)
  # Private, so that a program which links a library keeps its own standard.
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                                           -Wno-missing-field-initializers)
  if(THREADVITALS_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# One folder of lib/src as the static library threadvitals_<name>, with its symbols hidden.
# USES names the folders it may import, LIBRARIES its outside dependencies.
function(threadvitals_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LIBRARIES")
  set(target threadvitals_${name})
  add_library(${target} STATIC ${arg_SOURCES})
  threadvitals_compile_options(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                             VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/lib/src)
  target_compile_definitions(${target} PRIVATE THREADVITALS_VERSION="${PROJECT_VERSION}")
  list(TRANSFORM arg_USES PREPEND threadvitals_)
  target_link_libraries(${target} PUBLIC ${arg_USES} Threads::Threads PRIVATE ${arg_LIBRARIES})
endfunction()
