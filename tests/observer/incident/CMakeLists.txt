threadvitals_test(
  incident
  SOURCES alerts_test.cpp hung_disk.cpp incident_store_test.cpp life_cycle_test.cpp
          recorded_findings_test.cpp recorder_test.cpp reporter_test.cpp
  LIBRARIES threadvitals_incident threadvitals_notify threadvitals_watch)
