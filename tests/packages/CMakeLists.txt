# Each script does what a user would, in a scratch folder.
function(package_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SCRIPT" "ARGUMENTS;LABELS")
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${arg_SCRIPT} ${arg_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800 SKIP_RETURN_CODE 77 LABELS "${arg_LABELS}")
endfunction()

package_test(installation SCRIPT installation.sh ARGUMENTS ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})

if(THREADVITALS_HEAVY_TESTS)
  package_test(deb SCRIPT deb.sh ARGUMENTS ${PROJECT_BINARY_DIR} LABELS heavy)
  # It floods the disk, and an incident's file is waited for only so long.
  set_tests_properties(deb PROPERTIES DEPENDS "watch;monitor;agent;findings;example;deploy_scenarios;deploy_confinement")
  package_test(tarball SCRIPT tarball.sh ARGUMENTS ${PROJECT_BINARY_DIR} LABELS heavy)
  package_test(fetch_content SCRIPT fetch_content.sh LABELS heavy)
  package_test(core_gcc_11 SCRIPT core_only.sh ARGUMENTS gcc-11 g++-11 LABELS heavy)
  package_test(core_clang SCRIPT core_only.sh ARGUMENTS clang clang++ LABELS heavy)
  package_test(core_aarch64 SCRIPT core_aarch64.sh LABELS heavy)
endif()
