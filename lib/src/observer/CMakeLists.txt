foreach(folder model render diagnose base source symbols unwind waits snapshot incident watch http)
  add_subdirectory(${folder})
endforeach()
