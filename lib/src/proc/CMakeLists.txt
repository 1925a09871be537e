threadvitals_component(proc SOURCES file.cpp maps.cpp resources.cpp task.cpp task_folder.cpp)
