target_sources(
  threadvitals_core
  PRIVATE cgroup_quota.cpp
          pool_options.cpp
          url_parameter.cpp
          usable_cpus.cpp
          validation.cpp)
