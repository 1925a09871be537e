threadvitals_component(waits SOURCES lock_wait.cpp system_call_wait.cpp waits.cpp USES base model source symbols unwind)
