# The .deb and the tarball, which scripts/package makes. Both hold what `cmake --install` installs.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "The threadvitals authors")
set(CPACK_PACKAGE_FILE_NAME threadvitals-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION
    "Exports thread and pool metrics to Prometheus. When a pool is exhausted, a
task is stuck or threads deadlock, it captures every stack and names the cause.

This package has the agent, the libraries with their headers, Grafana
dashboards, alert rules, and a systemd unit that it does not enable.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# --debuginfod loads it at run time.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
set(control ${PROJECT_BINARY_DIR}/debian)
set(provided "${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} threadvitals (>= ${PROJECT_VERSION})")
file(WRITE ${control}/shlibs "libthreadvitals ${provided}\nlibthreadvitals_core ${provided}\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# Whatever the packager's umask, everyone can enter the folders.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                                                WORLD_EXECUTE)

# CPack hands its script only the variables whose names start with CPACK_.
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/finish_package.cmake)
foreach(variable INSTALL_BINDIR INSTALL_LIBDIR INSTALL_DOCDIR INSTALL_MANDIR LIBRARY_ARCHITECTURE READELF STRIP SYSROOT)
  set(CPACK_THREADVITALS_${variable} ${CMAKE_${variable}})
endforeach()
set(CPACK_THREADVITALS_LAUNCHERS ${PROJECT_BINARY_DIR}/launchers)
# The Debian packages whose code is compiled into ours. Their licences go with every copy.
set(CPACK_THREADVITALS_COMPILED_IN libcli11-dev libfmt-dev libiberty-dev libspdlog-dev libutfcpp-dev nlohmann-json3-dev)

include(CPack)
