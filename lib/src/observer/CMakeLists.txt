foreach(folder model classify diagnose wording render base source symbols unwind runtimes waits source/core_file snapshot history incident notify
               watch http)
  add_subdirectory(${folder})
endforeach()
