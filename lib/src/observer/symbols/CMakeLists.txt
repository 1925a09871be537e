threadvitals_component(
  symbols
  SOURCES elf_file.cpp loaded_image.cpp module_files.cpp module_names.cpp resymbolize.cpp source_lines.cpp
          symbol_table.cpp
  USES base model source
  LIBRARIES PkgConfig::threadvitals_elf)
