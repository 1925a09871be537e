target_sources(threadvitals_core PRIVATE pool_probe.cpp probe.cpp probe_link.cpp probe_thread.cpp wrapped.cpp)
