threadvitals_component(model SOURCES crash.cpp finding.cpp spelling.cpp wait_graph.cpp)
