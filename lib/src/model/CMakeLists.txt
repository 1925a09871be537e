threadvitals_component(model SOURCES finding.cpp)
