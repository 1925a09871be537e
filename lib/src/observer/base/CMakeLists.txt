threadvitals_component(
  base
  SOURCES duration.cpp file.cpp fuse.cpp json_writer.cpp log.cpp moment.cpp own_thread.cpp printable.cpp
          serial_queue.cpp
  USES model
  LIBRARIES fmt::fmt-header-only utf8::cpp)
# spdlog's own header-only target would still link fmt's shared library.
target_include_directories(threadvitals_base SYSTEM
                           PRIVATE $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
