# CPack runs this on the installed files, before it packs them.
cmake_policy(VERSION 3.22)

function(must_run)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

set(sysroot ${CPACK_THREADVITALS_SYSROOT})
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(agent ${prefix}/${CPACK_THREADVITALS_INSTALL_BINDIR}/threadvitals)
set(libdir ${prefix}/${CPACK_THREADVITALS_INSTALL_LIBDIR})
set(docdir ${prefix}/${CPACK_THREADVITALS_INSTALL_DOCDIR})
set(module ${libdir}/threadvitals-http-${CPACK_PACKAGE_VERSION}.so)
set(helper ${libdir}/threadvitals-symbols-${CPACK_PACKAGE_VERSION})

include(${CMAKE_CURRENT_LIST_DIR}/package_licences.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/package_runtime.cmake)

# Symbols stay, because the libraries' own frames are in their users' dumps.
file(GLOB libraries ${libdir}/libthreadvitals*.so.${CPACK_PACKAGE_VERSION})
must_run(${CPACK_THREADVITALS_STRIP} --strip-debug ${agent} ${helper} ${module} ${libraries})

foreach(package ${CPACK_THREADVITALS_COMPILED_IN})
  copy_licence(${package})
endforeach()

if(CPACK_GENERATOR STREQUAL DEB)
  must_run(gzip -9n ${prefix}/${CPACK_THREADVITALS_INSTALL_MANDIR}/man1/threadvitals.1)
  file(COPY_FILE ${docdir}/LICENSE ${docdir}/copyright)
else()
  bundle_runtime(PROGRAMS ${agent} ${helper} MODULES ${module})
endif()
