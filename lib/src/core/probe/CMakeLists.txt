target_sources(threadvitals_core PRIVATE member.cpp pool_probe.cpp probe.cpp probe_link.cpp wrapped.cpp)
