threadvitals_component(
  render
  SOURCES folded.cpp
          format.cpp
          history_text.cpp
          json.cpp
          json_input.cpp
          json_status.cpp
          jstack.cpp
          metrics.cpp
          observation.cpp
          pprof.cpp
          pprof_writer.cpp
          text.cpp
          text_page.cpp
          text_pools.cpp
          text_stack.cpp
          text_thread_line.cpp
          text_threads.cpp
          trace.cpp
  USES base model wording
  LIBRARIES nlohmann_json::nlohmann_json PkgConfig::threadvitals_prometheus PkgConfig::threadvitals_zlib)
target_include_directories(threadvitals_render SYSTEM PRIVATE ${THREADVITALS_PROTOZERO_FOLDER})
