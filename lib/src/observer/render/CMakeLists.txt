threadvitals_component(
  render
  SOURCES folded.cpp
          format.cpp
          json_reader.cpp
          json_writer.cpp
          jstack.cpp
          metrics.cpp
          printable.cpp
          text.cpp
          text_page.cpp
          text_pools.cpp
          text_stack.cpp
          text_thread_line.cpp
          text_threads.cpp
  USES model diagnose
  LIBRARIES nlohmann_json::nlohmann_json utf8::cpp PkgConfig::threadvitals_prometheus)
