threadvitals_component(incident SOURCES incident_folder.cpp incident_index.cpp incident_store.cpp USES base model render)
