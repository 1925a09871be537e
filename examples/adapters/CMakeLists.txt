find_path(THREADVITALS_ASIO_INCLUDE_DIR asio.hpp REQUIRED)
find_package(TBB REQUIRED)

# The program example_<name>. tests/adapters runs each of them.
function(adapter_example source)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  threadvitals_compile_options(example_${name})
  # Nearly all the code is the other library's, and takes three times as long to build optimised.
  target_compile_options(example_${name} PRIVATE -O0)
  target_link_libraries(example_${name} PRIVATE threadvitals::threadvitals ${ARGN})
endfunction()

adapter_example(asio.cpp)
target_include_directories(example_asio SYSTEM PRIVATE ${THREADVITALS_ASIO_INCLUDE_DIR})
adapter_example(event_loop.cpp)
adapter_example(httplib.cpp threadvitals_httplib)
adapter_example(tbb.cpp TBB::tbb)
adapter_example(pthread_pool.c)
target_compile_options(example_pthread_pool PRIVATE -std=c99 -pedantic)

if(THREADVITALS_HEAVY_TESTS)
  find_package(Boost 1.74 CONFIG REQUIRED)
  adapter_example(boost_asio.cpp Boost::headers)
  find_package(gRPC CONFIG REQUIRED)
  adapter_example(grpc.cpp gRPC::grpc++)
endif()
