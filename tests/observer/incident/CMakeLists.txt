threadvitals_test(
  incident
  SOURCES hung_disk.cpp incident_store_test.cpp recorder_test.cpp reporter_test.cpp
  LIBRARIES threadvitals_incident)
