threadvitals_component(
  history
  SOURCES episode_text.cpp episodes.cpp reading.cpp states.cpp store.cpp timeline.cpp unusual.cpp
  USES base diagnose model)
