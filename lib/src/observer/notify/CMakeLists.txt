threadvitals_component(
  notify
  SOURCES alert.cpp notifier.cpp open_alerts.cpp
  USES base model render
  LIBRARIES nlohmann_json::nlohmann_json)
