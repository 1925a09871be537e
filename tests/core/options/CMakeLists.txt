threadvitals_test(
  options
  SOURCES ${PROJECT_SOURCE_DIR}/lib/src/core/options/cgroup_quota.cpp cgroup_quota_test.cpp options_test.cpp
          parameters_test.cpp
  LIBRARIES threadvitals::core)
target_include_directories(options_test PRIVATE ${PROJECT_SOURCE_DIR}/lib/src)
