foreach(folder reporting options pool probe group)
  add_subdirectory(${folder})
endforeach()
