target_sources(
  threadvitals_core
  PRIVATE cgroup_quota.cpp
          parameter_key.cpp
          parameter_line.cpp
          parameter_text.cpp
          parameter_value.cpp
          parameters.cpp
          pool_change.cpp
          pool_options.cpp
          usable_cpus.cpp
          validation.cpp)
