target_sources(threadvitals_core PRIVATE last_error.cpp probe.cpp task.cpp)
