threadvitals_component(proc SOURCES file.cpp maps.cpp task.cpp)
