target_sources(threadvitals_core PRIVATE allow_agent.cpp death_report.cpp label.cpp)
