threadvitals_component(
  incident
  SOURCES incident_folder.cpp incident_index.cpp incident_store.cpp incident_writer.cpp recorder.cpp
          recorded_findings.cpp reporter.cpp
  USES base model render wording)
