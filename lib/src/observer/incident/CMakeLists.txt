threadvitals_component(
  incident
  SOURCES incident_folder.cpp incident_index.cpp incident_store.cpp incident_writer.cpp recorder.cpp
          recorded_findings.cpp reporter.cpp
  USES base model render wording)

# The part of the watch that feeds incidents.
cmake_language(DEFER DIRECTORY .. CALL target_sources threadvitals_watch PRIVATE watch/incidents.cpp
               watch/life_cycle.cpp watch/service_findings.cpp)
