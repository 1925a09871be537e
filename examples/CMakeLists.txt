# quickstart/ is a project of its own, built against an installation.

pkg_check_modules(example_httplib REQUIRED IMPORTED_TARGET cpp-httplib)

foreach(folder shop adapters replay)
  add_subdirectory(${folder})
endforeach()
