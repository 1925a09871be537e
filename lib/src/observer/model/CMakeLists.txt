threadvitals_component(model SOURCES finding.cpp spelling.cpp)
