threadvitals_component(
  snapshot
  SOURCES snapshotter.cpp
  USES model proc)
