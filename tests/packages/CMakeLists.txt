# Each script does what a user would, in a scratch folder.
function(package_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SCRIPT" "ARGUMENTS;LABELS")
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${arg_SCRIPT} ${arg_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800 SKIP_RETURN_CODE 77 LABELS "${arg_LABELS}")
endfunction()

package_test(installation SCRIPT installation.sh ARGUMENTS ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})

if(THREADVITALS_HEAVY_TESTS)
  package_test(other_prometheus SCRIPT other_prometheus.sh ARGUMENTS ${PROJECT_BINARY_DIR} LABELS heavy)
  package_test(admission SCRIPT admission.sh LABELS heavy)
  package_test(beside_libcxx SCRIPT beside_libcxx.sh LABELS heavy)
  package_test(deb SCRIPT deb.sh ARGUMENTS ${PROJECT_BINARY_DIR} LABELS heavy)
  # It floods the disk, and an incident's file is waited for only so long.
  set_tests_properties(deb PROPERTIES DEPENDS "watch;monitor;agent;host;findings;example;deploy_scenarios;deploy_confinement")
  add_custom_target(tarball_contents ALL)
  add_dependencies(tarball_contents threadvitals_packaged)
  package_test(tarball SCRIPT tarball.sh ARGUMENTS ${PROJECT_BINARY_DIR} LABELS heavy)
  package_test(dependency_versions SCRIPT dependency_versions.sh LABELS heavy)
  package_test(fetch_content SCRIPT fetch_content.sh LABELS heavy)
  # The oldest GCC that core supports, where the system has it.
  find_program(THREADVITALS_OLDEST_GCC NAMES gcc-11 gcc REQUIRED)
  find_program(THREADVITALS_OLDEST_GXX NAMES g++-11 g++ REQUIRED)
  package_test(core_gcc SCRIPT core_only.sh ARGUMENTS ${THREADVITALS_OLDEST_GCC} ${THREADVITALS_OLDEST_GXX} LABELS heavy)
  package_test(core_clang SCRIPT core_only.sh ARGUMENTS clang clang++ LABELS heavy)
  package_test(core_aarch64 SCRIPT core_aarch64.sh LABELS heavy)
  package_test(tarball_aarch64 SCRIPT tarball_aarch64.sh LABELS heavy)
  set_tests_properties(core_aarch64 tarball_aarch64 PROPERTIES FIXTURES_REQUIRED aarch64)

  # The build runs beside other tests. Its tests then have the machine, and its ports, to themselves.
  package_test(debian_13_build SCRIPT debian_release.sh ARGUMENTS trixie build LABELS heavy)
  package_test(debian_13 SCRIPT debian_release.sh ARGUMENTS trixie test LABELS heavy)
  set_tests_properties(debian_13_build PROPERTIES FIXTURES_SETUP debian_13 COST 1000 TIMEOUT 3000)
  set_tests_properties(debian_13 PROPERTIES FIXTURES_REQUIRED debian_13 RUN_SERIAL ON)
endif()
