cmake_minimum_required(VERSION 3.22)
project(app CXX)
add_executable(app main.cpp)

find_package(threadvitals CONFIG REQUIRED)
target_link_libraries(app PRIVATE threadvitals::threadvitals)
target_compile_features(app PRIVATE cxx_std_20)  # for ThreadPool; probes and Monitor need only C++17
