# Each least version is the oldest that the tests have run with.
function(threadvitals_require_version name found least)
  if(NOT found VERSION_GREATER_EQUAL least)
    message(FATAL_ERROR "threadvitals needs ${name} ${least} or later, but found version '${found}'.")
  endif()
endfunction()

# Given a version, find_package would also refuse later ones that a package calls incompatible.
macro(threadvitals_find_package name least)
  find_package(${name} CONFIG REQUIRED)
  threadvitals_require_version(${name} "${${name}_VERSION}" ${least})
endmacro()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  threadvitals_require_version(GCC ${CMAKE_CXX_COMPILER_VERSION} 11)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  threadvitals_require_version(Clang ${CMAKE_CXX_COMPILER_VERSION} 14)
endif()

find_package(Threads REQUIRED)
if(THREADVITALS_CORE_ONLY)
  return()
endif()

find_package(PkgConfig REQUIRED)

threadvitals_find_package(nlohmann_json 3.11)
threadvitals_find_package(utf8cpp 3.2)
find_path(THREADVITALS_PROTOZERO_FOLDER protozero/pbf_writer.hpp REQUIRED)
threadvitals_find_package(fmt 9)
threadvitals_find_package(spdlog 1.10)
pkg_check_modules(threadvitals_prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core>=1.0)

pkg_check_modules(threadvitals_elf REQUIRED IMPORTED_TARGET libdw>=0.188 libelf>=0.188)
pkg_check_modules(threadvitals_zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(threadvitals_lzma REQUIRED IMPORTED_TARGET liblzma)
# Only its C++ demangler is linked, whose licence allows that without conditions.
find_library(THREADVITALS_IBERTY_LIBRARY iberty REQUIRED)
# The folders of this name are compiled. A processor that has none gets x86-64's, and no stacks.
set(THREADVITALS_PROCESSOR x86_64)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(THREADVITALS_PROCESSOR aarch64)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|aarch64|arm64)$")
  # Of libunwind-dev only the headers are used, which scripts/setup unpacks where it cannot install them. Their place
  # is not cached, because installing libc++-dev takes them away.
  find_path(THREADVITALS_UNWIND_HEADERS libunwind-${THREADVITALS_PROCESSOR}.h
            PATHS ${PROJECT_SOURCE_DIR}/build/servers/root/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} REQUIRED NO_CACHE)
  find_library(THREADVITALS_UNWIND_FILE libunwind-${THREADVITALS_PROCESSOR}.so.8 REQUIRED)
  set(THREADVITALS_UNWIND_LIBRARY ${THREADVITALS_UNWIND_FILE})
endif()
pkg_check_modules(threadvitals_engine REQUIRED IMPORTED_TARGET openssl>=3 libcrypt yaml-cpp>=0.7)

# Debian's cpp-httplib has only a .pc file, and one installed by its own CMake only a package file.
pkg_check_modules(threadvitals_httplib IMPORTED_TARGET cpp-httplib)
if(threadvitals_httplib_FOUND)
  threadvitals_require_version(cpp-httplib "${threadvitals_httplib_VERSION}" 0.11)
  add_library(threadvitals_httplib ALIAS PkgConfig::threadvitals_httplib)
else()
  find_package(httplib CONFIG REQUIRED)
  threadvitals_require_version(cpp-httplib "${httplib_VERSION}" 0.11)
  add_library(threadvitals_httplib ALIAS httplib::httplib)
endif()

threadvitals_find_package(CLI11 2.1)
pkg_check_modules(threadvitals_curses REQUIRED IMPORTED_TARGET ncursesw)
