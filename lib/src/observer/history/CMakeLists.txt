threadvitals_component(
  history
  SOURCES episode_evidence.cpp episodes.cpp reading.cpp states.cpp store.cpp timeline.cpp unusual.cpp
  USES base wording model)
