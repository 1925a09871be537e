foreach(folder model render diagnose base source symbols unwind waits source/core_file snapshot history incident notify
               watch http)
  add_subdirectory(${folder})
endforeach()
