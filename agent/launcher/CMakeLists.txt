# What scripts/package builds. No other build makes the launchers, since they need a static C library.
add_custom_target(threadvitals_packaged)
add_dependencies(threadvitals_packaged threadvitals threadvitals_agent threadvitals_core_static)

# launchers/NAME in the build folder takes the place of the program NAME in the tarball.
foreach(program threadvitals_agent threadvitals_symbols_helper)
  get_target_property(name ${program} OUTPUT_NAME)
  set(launcher ${program}_launcher)
  add_executable(${launcher} EXCLUDE_FROM_ALL launcher.c)
  threadvitals_compile_options(${launcher})
  set_target_properties(${launcher} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY
                                                                   ${PROJECT_BINARY_DIR}/launchers)
  target_compile_definitions(${launcher} PRIVATE _GNU_SOURCE THREADVITALS_PROGRAM="${name}")
  target_compile_options(${launcher} PRIVATE -fno-sanitize=all)
  target_link_options(${launcher} PRIVATE -static -s -fno-sanitize=all)
  add_dependencies(threadvitals_packaged ${launcher})
endforeach()
