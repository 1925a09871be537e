threadvitals_test(
  symbols
  SOURCES bad_files_test.cpp names_test.cpp
  LIBRARIES threadvitals_snapshot ${CMAKE_DL_LIBS}
  DEPENDS dump_targets)
