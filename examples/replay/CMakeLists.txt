find_package(SQLite3 REQUIRED)

add_executable(replay main.cpp)
threadvitals_compile_options(replay)
target_link_libraries(replay PRIVATE threadvitals::threadvitals SQLite::SQLite3)
