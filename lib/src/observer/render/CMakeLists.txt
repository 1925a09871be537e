threadvitals_component(
  render
  SOURCES folded.cpp format.cpp json_reader.cpp json_writer.cpp jstack.cpp metrics.cpp printable.cpp text.cpp
          text_threads.cpp
  USES model
  LIBRARIES nlohmann_json::nlohmann_json utf8::cpp PkgConfig::threadvitals_prometheus)
