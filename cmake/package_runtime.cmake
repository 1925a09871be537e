# For finish_package.cmake: makes the tarball's programs independent of the system that they run on.
# agent/launcher/launcher.c has the layout.

# Sets `needed` to the names of the libraries that a file links, and `loader` to the name of its loader, if any.
function(read_needs file)
  must_run(${CPACK_THREADVITALS_READELF} --wide --dynamic --program-headers ${file})
  string(REGEX MATCHALL "Shared library: [^\n]+" needed "${output}")
  list(TRANSFORM needed REPLACE "^Shared library: .(.+).$" "\\1")
  set(needed ${needed} PARENT_SCOPE)
  if(output MATCHES "program interpreter: [^\n]*/([A-Za-z0-9_.-]+)")
    set(loader ${CMAKE_MATCH_1} PARENT_SCOPE)
  endif()
endfunction()

function(copy_library name copy)
  set(folder lib/${CPACK_THREADVITALS_LIBRARY_ARCHITECTURE})
  find_file(original ${name} PATHS ${sysroot}/usr/${folder} ${sysroot}/${folder} NO_DEFAULT_PATH NO_CACHE)
  if(NOT original)
    message(FATAL_ERROR "The tarball takes its libraries from Debian's packages, and ${name} is not among those.")
  endif()
  file(COPY_FILE ${original} ${copy})
  credit(${name})
endfunction()

function(bundle_runtime)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "PROGRAMS;MODULES")
  if(NOT libdir STREQUAL ${prefix}/lib OR NOT agent STREQUAL ${prefix}/bin/threadvitals)
    message(FATAL_ERROR "The tarball needs CMAKE_INSTALL_LIBDIR=lib and CMAKE_INSTALL_BINDIR=bin.")
  endif()
  file(MAKE_DIRECTORY ${libdir}/threadvitals ${prefix}/libexec)

  # To look up a user or a host, glibc may load the system's modules, such as SSSD's. Those may link these
  # parts of glibc, which must be of the same version as the rest.
  set(wanted libdl.so.2 libnss_compat.so.2 libpthread.so.0 libresolv.so.2 librt.so.1)
  foreach(file ${arg_PROGRAMS} ${arg_MODULES})
    read_needs(${file})
    list(APPEND wanted ${needed})
  endforeach()
  copy_library(${loader} ${prefix}/libexec/threadvitals-loader)

  set(copied ${loader})
  while(wanted)
    list(POP_FRONT wanted name)
    if(NOT name IN_LIST copied)
      list(APPEND copied ${name})
      copy_library(${name} ${libdir}/threadvitals/${name})
      read_needs(${libdir}/threadvitals/${name})
      list(APPEND wanted ${needed})
    endif()
  endwhile()

  foreach(program ${arg_PROGRAMS})
    cmake_path(GET program FILENAME name)
    file(RENAME ${program} ${prefix}/libexec/${name})
    file(COPY_FILE ${CPACK_THREADVITALS_LAUNCHERS}/${name} ${program})
  endforeach()
  # The launchers link glibc statically, and its licence asks that a user can link them again.
  set(sources ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../agent)
  file(COPY ${sources}/launcher ${sources}/launcher_variables.h DESTINATION ${licence_folder})
endfunction()
