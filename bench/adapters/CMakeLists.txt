find_path(THREADVITALS_ASIO_INCLUDE_DIR asio.hpp REQUIRED)
find_package(TBB REQUIRED)
find_package(PkgConfig REQUIRED)

threadvitals_benchmark(
  adapters
  SOURCES hooking.cpp
  LIBRARIES threadvitals::core TBB::tbb threadvitals_httplib PkgConfig::threadvitals_prometheus)
target_include_directories(bench_adapters SYSTEM PRIVATE ${THREADVITALS_ASIO_INCLUDE_DIR})

find_package(gRPC CONFIG QUIET)
if(gRPC_FOUND)
  threadvitals_benchmark(
    grpc
    SOURCES grpc_calls.cpp
    LIBRARIES threadvitals::core gRPC::grpc++ PkgConfig::threadvitals_prometheus)
  target_include_directories(bench_grpc PRIVATE ${PROJECT_SOURCE_DIR}/examples/adapters)
endif()
