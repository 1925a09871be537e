threadvitals_test(
  incident
  SOURCES incident_store_test.cpp
  LIBRARIES threadvitals_incident)
