# quickstart/ is a project of its own, built against an installation.

foreach(folder shop adapters replay)
  add_subdirectory(${folder})
endforeach()
