find_package(Threads REQUIRED)
if(THREADVITALS_CORE_ONLY)
  return()
endif()

find_package(PkgConfig REQUIRED)

find_package(nlohmann_json 3.10 REQUIRED)
find_package(utf8cpp REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(threadvitals_prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
