# CPack runs this on the installed files, before it packs them.
cmake_policy(VERSION 3.22)

function(must_run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

# Copies the licence of the Debian package that a library comes from, and notes where its source is.
function(credit library folder)
  cmake_path(GET library FILENAME name)
  cmake_path(GET library PARENT_PATH parent)
  cmake_path(GET parent FILENAME parent)
  # dpkg knows some of these under /lib and others under /usr/lib.
  must_run(dpkg-query --search */lib/${parent}/${name})
  string(REGEX MATCH "^[^ ]+[^: ]" package "${output}")
  must_run(dpkg-query --show "--showformat=\${source:Package} \${source:Version}" ${package})
  file(APPEND ${folder}/SOURCES "${name}: Debian source package ${output}\n")
  string(REGEX REPLACE ":.*" "" package ${package})
  file(COPY_FILE /usr/share/doc/${package}/copyright ${folder}/${package}.copyright)
  file(READ ${folder}/${package}.copyright copyright)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" texts "${copyright}")
  foreach(text ${texts})
    file(COPY ${text} DESTINATION ${folder} FOLLOW_SYMLINK_CHAIN)
  endforeach()
endfunction()

# Gives the programs a private copy of every library that they and the HTTP module need, glibc's aside.
function(bundle_libraries programs module folder licence_folder)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} MODULES ${module} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv)\\.so" "^libthreadvitals")
  file(MAKE_DIRECTORY ${folder} ${licence_folder})
  foreach(library ${libraries})
    cmake_path(GET library FILENAME name)
    file(COPY_FILE ${library} ${folder}/${name})
    credit(${library} ${licence_folder})
  endforeach()
  # Unlike a RUNPATH, a program's RPATH also serves all that it loads. So the copies need no change, and a
  # host that loads the same module never gets them.
  find_program(patchelf patchelf REQUIRED)
  foreach(program ${programs})
    cmake_path(GET program PARENT_PATH program_folder)
    file(RELATIVE_PATH way ${program_folder} ${folder})
    must_run(${patchelf} --force-rpath --set-rpath $ORIGIN/${way} ${program})
  endforeach()
endfunction()

set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(agent ${prefix}/${CPACK_THREADVITALS_INSTALL_BINDIR}/threadvitals)
set(libdir ${prefix}/${CPACK_THREADVITALS_INSTALL_LIBDIR})
set(docdir ${prefix}/${CPACK_THREADVITALS_INSTALL_DOCDIR})
set(module ${libdir}/threadvitals-http-${CPACK_PACKAGE_VERSION}.so)
set(helper ${libdir}/threadvitals-symbols-${CPACK_PACKAGE_VERSION})

# Symbols stay, because the libraries' own frames are in their users' dumps.
file(GLOB libraries ${libdir}/libthreadvitals*.so.${CPACK_PACKAGE_VERSION})
must_run(${CPACK_THREADVITALS_STRIP} --strip-debug ${agent} ${helper} ${module} ${libraries})

if(CPACK_GENERATOR STREQUAL DEB)
  must_run(gzip -9n ${prefix}/${CPACK_THREADVITALS_INSTALL_MANDIR}/man1/threadvitals.1)
  file(COPY_FILE ${docdir}/LICENSE ${docdir}/copyright)
else()
  bundle_libraries("${agent};${helper}" ${module} ${libdir}/threadvitals ${docdir}/bundled)
endif()
