# Every path in an installation is relative, so the prefix may be moved.
include(CMakePackageConfigHelpers)

set(libraries threadvitals_core threadvitals_core_static)
set(pkg_config_packages threadvitals-core)
if(NOT THREADVITALS_CORE_ONLY)
  list(APPEND libraries threadvitals)
  list(APPEND pkg_config_packages threadvitals)
  set_property(TARGET threadvitals APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  install(TARGETS threadvitals_http_engine LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(TARGETS threadvitals_symbols_helper RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(TARGETS threadvitals_agent)
endif()
install(TARGETS ${libraries} EXPORT threadvitals INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY lib/include/threadvitals TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/threadvitals)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/threadvitals)
install(EXPORT threadvitals NAMESPACE threadvitals:: FILE threadvitals-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(threadvitals-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/threadvitals-config.cmake ${PROJECT_BINARY_DIR}/threadvitals-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(package ${pkg_config_packages})
  configure_file(cmake/${package}.pc.in ${package}.pc.template @ONLY)
  file(GENERATE OUTPUT ${package}.pc INPUT ${PROJECT_BINARY_DIR}/${package}.pc.template)
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

# A project that embeds this one ships only the above.
if(THREADVITALS_CORE_ONLY OR NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

install(FILES docs/threadvitals.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC PATTERN threadvitals.1 EXCLUDE)
install(DIRECTORY dashboards DESTINATION ${CMAKE_INSTALL_DATADIR}/threadvitals FILES_MATCHING PATTERN *.json
        PATTERN src EXCLUDE)
install(FILES deploy/prometheus/alerts.yml deploy/prometheus/alertmanager.yml
        DESTINATION ${CMAKE_INSTALL_DATADIR}/threadvitals/prometheus)
install(DIRECTORY deploy/profiling DESTINATION ${CMAKE_INSTALL_DATADIR}/threadvitals)
install(FILES deploy/completion/threadvitals.bash RENAME threadvitals
        DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/bash-completion/completions)
# systemd reads lib/ also where libraries go to lib64/.
install(DIRECTORY deploy/systemd/ DESTINATION lib/systemd/system FILES_MATCHING PATTERN *.service)

include(cmake/packages.cmake)
