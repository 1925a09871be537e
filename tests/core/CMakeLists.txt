foreach(folder options pool probe group)
  add_subdirectory(${folder})
endforeach()
