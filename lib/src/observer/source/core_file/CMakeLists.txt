# A component of its own, which only the agent links. It needs `symbols` to check the files that a core names.
threadvitals_component(
  core_file
  SOURCES core_memory.cpp core_notes.cpp core_process.cpp file_kind.cpp file_search.cpp mapped_files.cpp
          thread_state.cpp
  USES base model source symbols waits)
