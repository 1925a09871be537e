threadvitals_component(proc SOURCES cgroup.cpp file.cpp maps.cpp resources.cpp task.cpp task_folder.cpp)
