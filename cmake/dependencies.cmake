find_package(Threads REQUIRED)
if(THREADVITALS_CORE_ONLY)
  return()
endif()

find_package(PkgConfig REQUIRED)

find_package(nlohmann_json 3.10 REQUIRED)
find_package(utf8cpp REQUIRED)
find_path(THREADVITALS_PROTOZERO_FOLDER protozero/pbf_writer.hpp REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(threadvitals_prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

pkg_check_modules(threadvitals_elf REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(threadvitals_zlib REQUIRED IMPORTED_TARGET zlib)
# Only its C++ demangler is linked, whose licence allows that without conditions.
find_library(THREADVITALS_IBERTY_LIBRARY iberty REQUIRED)
# The folders of this name are compiled. A processor that has none gets x86-64's, and no stacks.
set(THREADVITALS_PROCESSOR x86_64)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(THREADVITALS_PROCESSOR aarch64)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  find_library(THREADVITALS_UNWIND_LIBRARY unwind-x86_64 REQUIRED)
elseif(THREADVITALS_PROCESSOR STREQUAL aarch64)
  find_library(THREADVITALS_UNWIND_LIBRARY unwind-aarch64 REQUIRED)
endif()
pkg_check_modules(threadvitals_engine REQUIRED IMPORTED_TARGET openssl>=3 libcrypt yaml-cpp)

# Debian's cpp-httplib has only a .pc file, and one installed by its own CMake only a package file.
pkg_check_modules(threadvitals_httplib IMPORTED_TARGET cpp-httplib)
if(threadvitals_httplib_FOUND)
  add_library(threadvitals_httplib ALIAS PkgConfig::threadvitals_httplib)
else()
  find_package(httplib CONFIG REQUIRED)
  add_library(threadvitals_httplib ALIAS httplib::httplib)
endif()

find_package(CLI11 REQUIRED)
pkg_check_modules(threadvitals_curses REQUIRED IMPORTED_TARGET ncursesw)
