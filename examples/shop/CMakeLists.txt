add_executable(shop shop.cpp)
threadvitals_compile_options(shop)
target_link_libraries(shop PRIVATE threadvitals::threadvitals PkgConfig::example_httplib)

add_executable(inventory inventory.cpp)
threadvitals_compile_options(inventory)
target_link_libraries(inventory PRIVATE Threads::Threads)
